// Reductions and scans.

#include <algorithm>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/scans.hpp>
#include <hearth/core/selection.hpp>
#include <hearth/core/statistics.hpp>

#include "array/property/case.hpp"

namespace hearth::test::property {
namespace {

/// The operand and the arguments that all reductions have.
struct Reduction {
  Reduction(Case& c, Kind usual)
      : c(c),
        x(c.subject(0, 5, c.one_in(20) ? Kind::complex : usual)),
        axes(c.axes(x.value.ndim())),
        keepdims(c.one_in(2)),
        skips_nan(c.one_in(3)) {}

  /// Also checks that the result keeps the cut, or is replicated if the split axis is gone.
  void check(const std::string& name, const std::function<DNDarray()>& work,
             const std::function<Reference()>& expect) const {
    const auto result =
        c.check(fmt::format("{} over {}, keepdims {}", name, text(axes), keepdims), work, expect);
    if (!result) return;
    const auto split = x.array.split();
    if (!split || names(axes, *split, x.value.ndim())) {
      return Case::check_cut(result, Partition(result->shape()));
    }
    int place = *split;
    for (int axis = 0; axis < *split && !keepdims; ++axis)
      place -= names(axes, axis, x.value.ndim()) ? 1 : 0;
    Case::check_cut(result, x.array.partition().same_cut(result->shape(), place));
  }

  Reference fold(DType dtype, const std::function<Value(const Numbers&)>& function) const {
    return reduced(x.value, axes, keepdims, dtype, [&](Numbers terms) {
      if (skips_nan) std::erase_if(terms, is_nan);
      return function(terms);
    });
  }

  /// The operand's elements as `dtype`.
  Numbers as(DType dtype, Numbers terms) const {
    for (Number& term : terms) term = converted(term, x.value.dtype, dtype);
    return terms;
  }

  std::string named(const char* plain) const {
    return (skips_nan ? "nan" : "") + std::string(plain);
  }

  Case& c;
  const Operand& x;
  Axes axes;
  bool keepdims;
  bool skips_nan;
};

DType sum_dtype(DType dtype) {
  if (is_inexact(dtype)) return dtype;
  return dtype == bool_ || format_of(dtype).lowest < 0 ? int64 : uint64;
}

std::optional<DType> some_dtype(Case& c) {
  return c.one_in(3) ? std::optional(c.dtype()) : std::nullopt;
}

/// The running results, from that of no element on.
template <class Accumulator>
std::vector<Value> running(const Numbers& terms, DType dtype) {
  Accumulator total(dtype);
  std::vector<Value> results{total.value()};
  for (const Number& term : terms) {
    total.add(term);
    results.push_back(total.value());
  }
  return results;
}

template <class Options>
using Reduce = DNDarray (*)(const DNDarray&, const Axes&, const Options&);

void accumulate(Case& c) {
  const Reduction r(c, Kind::complex);
  const bool adds = !c.one_in(3);
  const SumOptions options{r.keepdims, some_dtype(c)};
  const DType dtype = options.dtype.value_or(sum_dtype(r.x.value.dtype));
  const Reduce<SumOptions> functions[2][2] = {{prod, sum}, {nanprod, nansum}};
  r.check(
      fmt::format("{} as {}", r.named(adds ? "sum" : "prod"), text(options.dtype)),
      [&] { return functions[r.skips_nan][adds](r.x.array, r.axes, options); },
      [&] {
        return r.fold(dtype, [&](const Numbers& terms) {
          return (adds ? running<Sum> : running<Product>)(r.as(dtype, terms), dtype).back();
        });
      });
}

void plain_mean(Case& c) {
  const Reduction r(c, Kind::complex);
  const DType dtype = inexact_for(r.x.value.dtype);
  const Reduce<ReduceOptions> functions[] = {mean, nanmean};
  r.check(
      r.named("mean"), [&] { return functions[r.skips_nan](r.x.array, r.axes, {r.keepdims}); },
      [&] { return r.fold(dtype, [&](const Numbers& terms) { return mean_of(terms, dtype); }); });
}

void deviation(Case& c) {
  Reduction r(c, Kind::floating);
  const bool is_complex = kind_of(r.x.value.dtype) == Kind::complex;
  if (is_complex) r.skips_nan = false;
  const bool root = c.one_in(2);
  const VarianceOptions options{r.keepdims, static_cast<double>(c.among({0, 0, 2, 2, 3})) / 2};
  const Reduce<VarianceOptions> functions[2][2] = {{var, stddev}, {nanvar, nanstd}};
  const char* const calls[2][2] = {{"var", "stddev"}, {"nanvar", "nanstd"}};
  r.check(
      fmt::format("{} with correction {}", calls[r.skips_nan][root], options.correction),
      [&] { return functions[r.skips_nan][root](r.x.array, r.axes, options); },
      [&] {
        refuse_if(is_complex, "TypeError");
        return r.fold(inexact_for(r.x.value.dtype), [&](const Numbers& terms) {
          const Value variance = variance_of(r.as(float64, terms), options.correction);
          return root ? root_of(variance) : variance;
        });
      });
}

Index first_extreme(const Numbers& terms, bool largest) {
  Index best = 0;
  for (Index i = 1; i < std::ssize(terms) && !is_nan(terms[best]); ++i) {
    const Real gain = terms[i].real() - terms[best].real();
    if (is_nan(terms[i]) || (largest ? gain > 0 : gain < 0)) best = i;
  }
  return best;
}

void check_has_extreme(const Reduction& r) {
  for (int axis = 0; axis < r.x.value.ndim(); ++axis) {
    refuse_if(r.x.value.shape[axis] == 0 && names(r.axes, axis, r.x.value.ndim()), "ValueError");
  }
  refuse_if(kind_of(r.x.value.dtype) == Kind::complex, "TypeError");
}

void extreme(Case& c) {
  const Reduction r(c, Kind::floating);
  const bool largest = c.one_in(2);
  const Reduce<ReduceOptions> functions[2][2] = {{min, max}, {nanmin, nanmax}};
  r.check(
      r.named(largest ? "max" : "min"),
      [&] { return functions[r.skips_nan][largest](r.x.array, r.axes, {r.keepdims}); },
      [&] {
        check_has_extreme(r);
        return r.fold(r.x.value.dtype, [&](const Numbers& terms) {
          return terms.empty() ? not_a_number
                               : Value(terms[first_extreme(terms, largest)], either_zero);
        });
      });
}

void position_of_extreme(Case& c) {
  Reduction r(c, Kind::floating);
  const bool largest = c.one_in(2);
  const std::optional<int> axis = c.axis_or_none(r.x.value.ndim());
  r.axes = axis ? Axes(*axis) : Axes();
  using Find = DNDarray (*)(const DNDarray&, std::optional<int>, const ReduceOptions&);
  const Find functions[2][2] = {{argmin, argmax}, {nanargmin, nanargmax}};
  r.check(
      r.named(largest ? "argmax" : "argmin"),
      [&] { return functions[r.skips_nan][largest](r.x.array, axis, {r.keepdims}); },
      [&] {
        check_has_extreme(r);
        return reduced(r.x.value, r.axes, r.keepdims, int64, [&](const Numbers& terms) {
          if (!r.skips_nan) return first_extreme(terms, largest);
          Numbers numbers = terms;
          std::erase_if(numbers, is_nan);
          refuse_if(numbers.empty(), "ValueError");
          const Number best = numbers[first_extreme(numbers, largest)];
          return std::find(terms.begin(), terms.end(), best) - terms.begin();
        });
      });
}

void truth(Case& c) {
  Reduction r(c, Kind::complex);
  r.skips_nan = false;
  const auto zeros = [](const Numbers& terms) {
    return std::count(terms.begin(), terms.end(), Number(0));
  };
  switch (c.below(3)) {
    case 0:
      return r.check(
          "all", [&] { return all(r.x.array, r.axes, {r.keepdims}); },
          [&] { return r.fold(bool_, [&](const Numbers& terms) { return zeros(terms) == 0; }); });
    case 1:
      return r.check(
          "any", [&] { return any(r.x.array, r.axes, {r.keepdims}); },
          [&] {
            return r.fold(bool_,
                          [&](const Numbers& terms) { return zeros(terms) < std::ssize(terms); });
          });
    default:
      return r.check(
          "count_nonzero", [&] { return count_nonzero(r.x.array, r.axes, {r.keepdims}); },
          [&] {
            return r.fold(int64,
                          [&](const Numbers& terms) { return std::ssize(terms) - zeros(terms); });
          });
  }
}

void scan(Case& c) {
  const Operand& x = c.subject(1);
  const bool adds = !c.one_in(3);
  const int axis = c.axis(x.value.ndim());
  const CumulativeOptions options{some_dtype(c), c.one_in(2)};
  const DType dtype = options.dtype.value_or(sum_dtype(x.value.dtype));
  c.check(
      fmt::format("cumulative_{}(axis {}, as {}, include_initial {})", adds ? "sum" : "prod", axis,
                  text(options.dtype), options.include_initial),
      [&] {
        return adds ? cumulative_sum(x.array, axis, options)
                    : cumulative_prod(x.array, axis, options);
      },
      [&] {
        const int along = from_front(axis, x.value.ndim());
        const Index length = x.value.shape[along] + (options.include_initial ? 1 : 0);
        return along_lines(cast(x.value, dtype), along, length, dtype, [&](const Numbers& line) {
          const auto results = (adds ? running<Sum> : running<Product>)(line, dtype);
          return std::vector(results.end() - length, results.end());
        });
      });
}

}  // namespace

Operations reduction_operations() {
  return {accumulate,          accumulate, accumulate, plain_mean, plain_mean,
          deviation,           deviation,  extreme,    extreme,    position_of_extreme,
          position_of_extreme, truth,      scan,       scan,       scan};
}

}  // namespace hearth::test::property
