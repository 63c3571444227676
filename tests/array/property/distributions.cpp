// Quantiles and histograms.

#include <algorithm>
#include <hearth/core/histograms.hpp>
#include <hearth/core/quantiles.hpp>

#include "array/property/case.hpp"

namespace hearth::test::property {
namespace {

Value quantile_of(Numbers line, double level, QuantileMethod method, bool skips_nan) {
  if (skips_nan) std::erase_if(line, is_nan);
  if (line.empty() || std::any_of(line.begin(), line.end(), is_nan)) return not_a_number;
  std::sort(line.begin(), line.end(), precedes);
  const double position = level * static_cast<double>(line.size() - 1);
  const auto at = [&](double place) { return line[static_cast<Index>(place)].real(); };
  const Real below = at(std::floor(position));
  const Real above = at(std::ceil(position));
  if (method == QuantileMethod::lower || below == above) return {below, either_zero};
  if (method == QuantileMethod::higher) return {above, either_zero};
  if (method == QuantileMethod::nearest) return {at(std::rint(position)), either_zero};
  const Real share = method == QuantileMethod::midpoint ? 0.5 : position - std::floor(position);
  const Real blend = below * (1 - share) + above * share;
  if (!std::isfinite(blend)) return blend;
  const Format& format = format_of(float64);
  return {blend, 2 * (std::abs(below) + std::abs(above)) * format.epsilon() + format.smallest()};
}

void quantiles(Case& c) {
  const Operand& x = c.subject(0, 5, Kind::floating);
  const Axes axes = c.axes(x.value.ndim());
  const bool skips_nan = c.one_in(2);
  const Index form = c.below(3);
  const char* const forms[] = {"median", "quantile", "percentile"};
  const QuantileOptions options{
      c.one_in(2), form == 0 ? QuantileMethod::linear : static_cast<QuantileMethod>(c.below(5))};
  const bool is_list = form > 0 && c.one_in(2);
  // Sixteenths, so that it is beyond doubt which elements are meant.
  Shape sixteenths = Shape::filled(is_list ? static_cast<int>(c.between(1, 3)) : 1, 8);
  std::vector<double> given;
  for (Index& level : sixteenths) {
    if (form > 0) level = c.between(0, 16);
    given.push_back(static_cast<double>(level) / 16 * (form == 2 ? 100 : 1));
  }
  const Levels levels = is_list ? Levels(given) : Levels(given[0]);
  const auto work = [&] {
    if (form == 0) return (skips_nan ? nanmedian : median)(x.array, axes, {options.keepdims});
    if (form == 1) return (skips_nan ? nanquantile : quantile)(x.array, levels, axes, options);
    return (skips_nan ? nanpercentile : percentile)(x.array, levels, axes, options);
  };
  const bool blends =
      options.method == QuantileMethod::linear || options.method == QuantileMethod::midpoint;
  const DType dtype = blends && !is_inexact(x.value.dtype) ? float64 : x.value.dtype;
  c.check(fmt::format("{}{}({} sixteenths, axes {}, method {}, keepdims {})",
                      skips_nan ? "nan" : "", forms[form], sixteenths, text(axes),
                      static_cast<int>(options.method), options.keepdims),
          work, [&] {
            Reference all{{}, dtype, {}};
            for (const Index level : sixteenths) {
              const Reference one =
                  reduced(x.value, axes, options.keepdims, dtype, [&](const Numbers& line) {
                    refuse_if(line.empty() && !is_inexact(dtype), "ValueError");
                    return quantile_of(line, static_cast<double>(level) / 16, options.method,
                                       skips_nan);
                  });
              all.shape = one.shape;
              all.values.insert(all.values.end(), one.values.begin(), one.values.end());
            }
            if (is_list) all.shape.insert_at(0, sixteenths.size());
            return all;
          });
}

/// Perhaps weights for `x`, and what they add up to in each bin.
struct Weights {
  Weights(Case& c, const Operand& x)
      : operand(c.one_in(2) ? &c.operand(x.value.shape, c.dtype(Kind::boolean, Kind::floating))
                            : nullptr),
        count(x.value.size()) {}

  std::optional<DNDarray> array() const {
    return operand != nullptr ? std::optional(operand->array) : std::nullopt;
  }

  Reference totals(Index bins, const std::function<bool(Index element, Index bin)>& holds) const {
    const DType dtype = operand != nullptr ? float64 : int64;
    return tabulate({bins}, dtype, [&](const Shape& bin) {
      Sum sum(dtype);
      for (Index i = 0; i < count; ++i) {
        if (holds(i, bin[0]))
          sum.add(operand != nullptr ? rounded(operand->value[i].real(), float64) : 1);
      }
      return sum.value();
    });
  }

  const Operand* operand;
  Index count;
};

void count_in_bins(Case& c) {
  const Operand& x = c.subject(0, 5, Kind::floating);
  const Weights weights(c, x);
  const bool is_even = c.one_in(2);
  const Index bins = c.between(1, 6);
  // Quarters, which every dtype of edges holds exactly.
  const auto quarters = [&](Index low, Index high) {
    return static_cast<double>(c.between(low, high)) / 4;
  };
  const double width = quarters(1, 8);
  double next = quarters(-16, 4);
  const Reference edges = tabulate(
      {bins + 1}, is_inexact(x.value.dtype) ? promoted(x.value.dtype, float32) : float64,
      [&](const Shape&) {
        return Value(std::exchange(next, next + (is_even ? width : quarters(0, 8))), either_zero);
      });
  const DNDarray given = is_even ? DNDarray() : c.operand(edges).array;
  HistogramOptions options{.weights = weights.array()};
  if (is_even)
    options.range = {static_cast<double>(edges[0].real()), static_cast<double>(edges[bins].real())};
  c.check_all(
      fmt::format("histogram({} bins from {} to {}, even {})", bins, text(edges[0]),
                  text(edges[bins]), is_even),
      [&] {
        const Histogram found =
            is_even ? histogram(x.array, bins, options) : histogram(x.array, given, options);
        return Arrays{found.counts, found.edges};
      },
      [&] {
        const auto holds = [&](Index i, Index bin) {
          const Real own = x.value[i].real();
          const Real end = edges[bin + 1].real();
          return own >= edges[bin].real() && (own < end || (own == end && bin == bins - 1));
        };
        return References{weights.totals(bins, holds), edges};
      });
}

void count_integers(Case& c) {
  const Index limit = c.among({1, 3, 20});
  const Shape shape = c.shape(1, 1);
  const Operand& x = c.operand(tabulate(shape, c.dtype(Kind::integer, Kind::integer),
                                        [&](const Shape&) { return c.below(limit); }));
  const Weights weights(c, x);
  const Index least = c.among({0, 0, 5});
  c.check(
      fmt::format("bincount(minlength {})", least),
      [&] {
        return bincount(x.array, {weights.array(), least});
      },
      [&] {
        Index bins = least;
        for (const Value& value : x.value.values)
          bins = std::max(bins, static_cast<Index>(value.number.real()) + 1);
        return weights.totals(bins, [&](Index i, Index bin) { return x.value[i].real() == bin; });
      });
}

}  // namespace

Operations distribution_operations() {
  return {quantiles, quantiles, quantiles, count_in_bins, count_integers};
}

}  // namespace hearth::test::property
