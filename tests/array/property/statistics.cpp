// Weighted means, higher moments, covariances and convolutions.

#include <algorithm>
#include <hearth/core/signal.hpp>
#include <hearth/core/statistics.hpp>

#include "array/property/case.hpp"

namespace hearth::test::property {
namespace {

/// What these functions compute in.
DType wide_for(DType dtype) { return promoted(dtype, float64); }

void weighted_mean(Case& c) {
  const Operand& x = c.subject();
  const int ndim = x.value.ndim();
  const Axes axes = c.axes(ndim);
  const bool keepdims = c.one_in(2);
  // Either one weight for each element, or one for each index of the axes.
  Shape own_axes;
  for (int axis = 0; axis < ndim; ++axis) own_axes.push_back(axis);
  if (!axes.is_all() && axes.list().size() < ndim && c.one_in(2)) own_axes = axes.list();
  const auto own = [&](const Shape& whole) {
    Shape part;
    for (const Index axis : own_axes) part.push_back(whole[from_front(axis, ndim)]);
    return part;
  };
  // Small whole ones, so that it is beyond doubt whether they add up to 0.
  const DType type = c.dtype(Kind::integer, Kind::floating);
  const Operand& weights =
      c.operand(tabulate(own(x.value.shape), type, [&](const Shape&) { return c.below(9); }));
  c.check(
      fmt::format("average(axes {}, keepdims {})", text(axes), keepdims),
      [&] { return average(x.array, weights.array, axes, {keepdims}); },
      [&] {
        const DType dtype =
            is_inexact(type) ? promoted(x.value.dtype, type) : inexact_for(x.value.dtype);
        const Reference totals =
            reduced(weights.value, own_axes.size() == ndim ? axes : Axes(), true, float64,
                    [](const Numbers& terms) { return sum_of(terms, float64); });
        for (const Value& total : totals.values) refuse_if(total.number == Number(0), "ValueError");
        // Each element's position, beside its weight.
        const Reference pairs = tabulate(x.value.shape, complex128, [&](const Shape& index) {
          return Number(position_of(index, x.value.shape), weights.value.at(own(index)).real());
        });
        const Reference wide = cast(x.value, wide_for(dtype));
        return reduced(pairs, axes, keepdims, dtype, [&](const Numbers& terms) {
          Sum sum(wide.dtype);
          Real weight = 0;
          for (const Number& pair : terms) {
            sum.add_product(wide[static_cast<Index>(pair.real())], pair.imag());
            weight += pair.imag();
          }
          return divided(sum.value(), weight, wide.dtype);
        });
      });
}

/// Distances from the mean.
struct Deviations {
  explicit Deviations(const Numbers& terms) : distances(terms) {
    Number total;
    for (const Number& term : terms) {
      total += term - terms[0];
      size = is_finite(term) ? std::max(size, std::abs(term)) : infinity;
    }
    for (Number& distance : distances) {
      distance = distance - terms[0] - total / static_cast<Real>(terms.size());
      reach = std::max(reach, std::abs(distance));
    }
  }

  Real moment(int order) const {
    Real total = 0;
    for (const Number& distance : distances) total += std::pow(distance.real(), order);
    return total / distances.size();
  }

  /// Whether their squares may leave the range of float64.
  bool is_extreme() const { return size > 1e140L || (reach > 0 && reach < 1e-140L); }

  Numbers distances;
  Real size = 0;   ///< Of the largest term.
  Real reach = 0;  ///< The largest distance.
};

Value standard_moment(const Numbers& terms, int order, bool unbiased) {
  const Deviations d(terms);
  if (d.size == infinity || (d.reach == 0 && !d.is_extreme())) return not_a_number;
  if (d.is_extreme()) return unspecified;
  const auto n = static_cast<Real>(terms.size());
  Real result = d.moment(order) / std::pow(d.moment(2), order / Real{2});
  if (unbiased && order == 3 && n > 2) result *= std::sqrt(n * (n - 1)) / (n - 2);
  if (unbiased && order == 4 && n > 3) {
    result = ((n * n - 1) * result - 3 * (n - 1) * (n - 1)) / ((n - 2) * (n - 3)) + 3;
  }
  // A sum of n powers that add up to at most n^2, over n, and corrected by a factor below 8.
  return {result, 32 * n * n * format_of(float64).epsilon()};
}

void higher_moment(Case& c) {
  const Operand& x = c.subject(0, 5, Kind::floating);
  const Axes axes = c.axes(x.value.ndim());
  const KurtosisOptions options{c.one_in(2), c.one_in(2), c.one_in(2)};
  const int order = c.one_in(2) ? 3 : 4;
  c.check(
      fmt::format("{}(axes {}, keepdims {}, unbiased {}, fisher {})",
                  order == 3 ? "skew" : "kurtosis", text(axes), options.keepdims, options.unbiased,
                  options.fisher),
      [&] {
        return order == 3 ? skew(x.array, axes, {options.keepdims, options.unbiased})
                          : kurtosis(x.array, axes, options);
      },
      [&] {
        return reduced(cast(x.value, float64), axes, options.keepdims, inexact_for(x.value.dtype),
                       [&](const Numbers& terms) {
                         Value result = standard_moment(terms, order, options.unbiased);
                         if (order == 4 && options.fisher) result.number -= 3;
                         return result;
                       });
      });
}

/// The sum of the products of two variables' deviations.
Value scatter(const Deviations& a, const Deviations& b) {
  if (a.is_extreme() || b.is_extreme()) return unspecified;
  Number total;
  for (std::size_t i = 0; i < a.distances.size(); ++i)
    total += a.distances[i] * std::conj(b.distances[i]);
  const auto n = static_cast<Real>(a.distances.size());
  return {total, 4 * n * (n + 4) * a.reach * b.reach * format_of(float64).epsilon() + either_zero};
}

void covariance(Case& c) {
  const bool correlates = c.one_in(2);
  const Operand& x = c.subject(1, 2, correlates ? Kind::floating : Kind::complex);
  const bool is_matrix = x.value.ndim() == 2;
  const bool rowvar =
      is_matrix && x.value.size() > 60 ? x.value.shape[0] < x.value.shape[1] : c.one_in(2);
  const int along = is_matrix && rowvar ? 1 : 0;
  const bool bias = c.one_in(2);
  std::vector<Deviations> variables;
  reduced(cast(x.value, wide_for(x.value.dtype)), along, false, float64, [&](const Numbers& terms) {
    variables.emplace_back(terms);
    return Value();
  });
  const Index count = std::ssize(variables);
  if (count > 40) return;
  const auto element = [&](const Shape& index) -> Value {
    const Deviations& a = variables[index[0]];
    const Deviations& b = variables[index[1]];
    const Value product = scatter(a, b);
    if (product.slack == infinity) return unspecified;
    const Real n = x.value.shape[along];
    const Real divisor = correlates ? n * std::sqrt(a.moment(2) * b.moment(2)) : n - (bias ? 0 : 1);
    if (!(divisor > 0)) return Number(not_a_number, not_a_number);
    return divided({product.number, product.slack * (correlates ? 3 : 1)}, divisor, float64);
  };
  c.check(
      fmt::format("{}(rowvar {}, bias {})", correlates ? "corrcoef" : "cov", rowvar, bias),
      [&] {
        return correlates ? corrcoef(x.array, {rowvar}) : cov(x.array, {rowvar, bias});
      },
      [&] {
        return reshaped(tabulate({count, count}, inexact_for(x.value.dtype), element),
                        count == 1 ? Shape{} : Shape{count, count});
      });
}

Reference convolved(const Reference& a, const Reference& b, int axes, ConvolveMode mode,
                    DType dtype) {
  const Shape first(a.shape.end() - axes, a.shape.end());
  const Shape second(b.shape.end() - axes, b.shape.end());
  refuse_if(count_of(first) == 0 || count_of(second) == 0, "ValueError");
  refuse_if(
      mode == ConvolveMode::valid && (first[0] - second[0]) * (first.back() - second.back()) < 0,
      "ValueError");
  Shape shape =
      broadcast({a.shape.begin(), a.shape.end() - axes}, {b.shape.begin(), b.shape.end() - axes});
  const int lead = shape.size();
  Shape starts;
  for (int k = 0; k < axes; ++k) {
    const Index full = first[k] + second[k] - 1;
    const Index lengths[] = {full, axes == 1 ? std::max(first[k], second[k]) : first[k],
                             std::abs(first[k] - second[k]) + 1};
    shape.push_back(lengths[static_cast<int>(mode)]);
    starts.push_back((full - shape.back()) / 2);
  }
  return tabulate(shape, dtype, [&](const Shape& index) {
    Sum sum(a.dtype);
    Shape in_a = index;
    Shape in_b = index;
    for_each_index(second, [&](const Shape& tap) {
      for (int k = 0; k < axes; ++k) {
        in_b[lead + k] = tap[k];
        in_a[lead + k] = index[lead + k] + starts[k] - tap[k];
        if (in_a[lead + k] < 0 || in_a[lead + k] >= first[k]) return;
      }
      sum.add_product(a.at(in_a), b.at(in_b));
    });
    return sum.value();
  });
}

void convolution(Case& c) {
  const int axes = c.one_in(2) ? 1 : 2;
  const Operand& a = c.subject(axes, 4);
  const bool is_large = a.value.size() > 150;
  Shape shape = c.narrower({a.value.shape.begin(), a.value.shape.end() - axes});
  if (axes == 2) shape.push_back(is_large ? 1 : c.between(1, 4));
  // Wide kernels run as matrix products.
  shape.push_back(!is_large && c.one_in(8) ? 20 : c.extent());
  const DType other = c.dtype_beside(a.value.dtype);
  // Only pairs that have a common dtype.
  const Operand& b =
      c.operand(shape, std::max(a.value.dtype, other) == uint64 ? a.value.dtype : other);
  const auto mode = static_cast<ConvolveMode>(c.below(3));
  c.check(
      fmt::format("{}(mode {})", axes == 1 ? "convolve" : "convolve2d", static_cast<int>(mode)),
      [&] { return (axes == 1 ? convolve : convolve2d)(a.array, b.array, {mode}); },
      [&] {
        const DType dtype = promoted(a.value.dtype, b.value.dtype);
        return convolved(cast(a.value, computed_in(dtype)), cast(b.value, computed_in(dtype)), axes,
                         mode, dtype);
      });
}

}  // namespace

Operations statistics_operations() {
  return {weighted_mean, higher_moment, covariance, convolution, convolution};
}

}  // namespace hearth::test::property
