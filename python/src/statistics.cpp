// Reductions, scans, sorting and statistics.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/histograms.hpp>
#include <hearth/core/quantiles.hpp>
#include <hearth/core/scans.hpp>
#include <hearth/core/selection.hpp>
#include <hearth/core/signal.hpp>
#include <hearth/core/sorting.hpp>
#include <hearth/core/statistics.hpp>

#include "options.hpp"

HEARTH_ENUM(QuantileMethod, "linear", "lower", "higher", "nearest", "midpoint")
HEARTH_ENUM(Side, "left", "right")
HEARTH_ENUM(ConvolveMode, "full", "same", "valid")

namespace hearth::python {
namespace {

using X = const DNDarray&;
using MaybeX = const std::optional<DNDarray>&;
using Axis = std::optional<int>;
using Arrays = std::vector<DNDarray>;

template <class... Parameters>
using Named = std::initializer_list<std::pair<const char*, DNDarray (*)(Parameters...)>>;

/// Binds `(x, axes, the fields of the options...)`.
template <class Options, class... Fields>
void define_reductions(nb::module_& m, Named<X, const Axes&, const Options&> functions) {
  for (const auto& entry : functions) {
    m.def(
        entry.first,
        [reduce = entry.second](X x, MaybeAxes axes, Fields... fields) {
          return reduce(x, axes_of(axes), {fields...});
        },
        unlocked);
  }
}

/// Binds `(x, axis, the fields of the options...)`.
template <class Options, class... Fields>
void define_along_axis(nb::module_& m, Named<X, Axis, const Options&> functions) {
  for (const auto& entry : functions) {
    m.def(
        entry.first,
        [function = entry.second](X x, Axis axis, Fields... fields) {
          return function(x, axis, {fields...});
        },
        unlocked);
  }
}

void define_sorting(nb::module_& m) {
  m.def(
      "sort",
      [](X x, int axis, bool down) {
        return sort(x, {axis, down});
      },
      unlocked);
  m.def(
      "argsort",
      [](X x, int axis, bool down) {
        return argsort(x, {axis, down});
      },
      unlocked);
  m.def(
      "topk",
      [](X x, Index k, int axis, bool largest) {
        const auto [values, indices] = topk(x, k, {axis, largest});
        return Arrays{values, indices};
      },
      unlocked);
  m.def("unique_values", &unique_values, unlocked);
  m.def(
      "unique_counts",
      [](X x) {
        const auto [values, counts] = unique_counts(x);
        return Arrays{values, counts};
      },
      unlocked);
  m.def(
      "unique_inverse",
      [](X x) {
        const auto [values, inverse] = unique_inverse(x);
        return Arrays{values, inverse};
      },
      unlocked);
  m.def(
      "unique_all",
      [](X x) {
        const auto [values, indices, inverse, counts] = unique_all(x);
        return Arrays{values, indices, inverse, counts};
      },
      unlocked);
  m.def(
      "searchsorted",
      [](X sorted, X values, Side side, MaybeX sorter) {
        return searchsorted(sorted, values, {side, sorter});
      },
      unlocked);
  m.def(
      "isin", [](X x, X candidates, bool invert) { return isin(x, candidates, {invert}); },
      unlocked);
  m.def("nonzero", nb::overload_cast<X>(&nonzero), unlocked);
}

void define_counting(nb::module_& m) {
  using Range = std::optional<std::pair<double, double>>;
  m.def(
      "histogram",
      [](X x, Index bins, MaybeX edges, Range range, MaybeX weights, bool density) {
        HistogramOptions options{.weights = weights, .density = density};
        if (range) options.range = BinRange{range->first, range->second};
        const Histogram found = edges ? histogram(x, *edges, options) : histogram(x, bins, options);
        return Arrays{found.counts, found.edges};
      },
      unlocked);
  m.def(
      "bincount",
      [](X x, MaybeX weights, Index least) {
        return bincount(x, {weights, least});
      },
      unlocked);
  m.def(
      "digitize", [](X x, X edges, bool right) { return digitize(x, edges, {right}); }, unlocked);
}

HEARTH_BINDINGS(statistics, "", m) {
  define_reductions<SumOptions, bool, std::optional<DType>>(
      m, {{"sum", sum}, {"prod", prod}, {"nansum", nansum}, {"nanprod", nanprod}});
  define_reductions<ReduceOptions, bool>(m, {{"mean", mean},
                                             {"min", min},
                                             {"max", max},
                                             {"all", all},
                                             {"any", any},
                                             {"count_nonzero", count_nonzero},
                                             {"median", median},
                                             {"nanmean", nanmean},
                                             {"nanmin", nanmin},
                                             {"nanmax", nanmax},
                                             {"nanmedian", nanmedian}});
  define_reductions<VarianceOptions, bool, double>(
      m, {{"var", var}, {"std", stddev}, {"nanvar", nanvar}, {"nanstd", nanstd}});
  define_reductions<SkewOptions, bool, bool>(m, {{"skew", skew}});
  define_reductions<KurtosisOptions, bool, bool, bool>(m, {{"kurtosis", kurtosis}});
  define_along_axis<ReduceOptions, bool>(
      m,
      {{"argmin", argmin}, {"argmax", argmax}, {"nanargmin", nanargmin}, {"nanargmax", nanargmax}});
  define_along_axis<CumulativeOptions, std::optional<DType>, bool>(
      m, {{"cumulative_sum", cumulative_sum}, {"cumulative_prod", cumulative_prod}});
  define_sorting(m);
  define_counting(m);

  m.def("array_equal", nb::overload_cast<X, X>(&array_equal), unlocked);
  m.def(
      "average",
      [](X x, X weights, MaybeAxes axes, bool keepdims) {
        return average(x, weights, axes_of(axes), {keepdims});
      },
      unlocked);
  using Quantiles = Named<X, const Levels&, const Axes&, const QuantileOptions&>;
  for (const auto& entry : Quantiles{{"quantile", quantile},
                                     {"nanquantile", nanquantile},
                                     {"percentile", percentile},
                                     {"nanpercentile", nanpercentile}}) {
    m.def(
        entry.first,
        [function = entry.second](X x, const std::vector<double>& levels, MaybeAxes axes,
                                  bool keepdims, QuantileMethod method) {
          return function(x, levels, axes_of(axes), {keepdims, method});
        },
        unlocked);
  }
  m.def(
      "cov",
      [](X x, MaybeX y, bool rowvar, bool bias, std::optional<double> ddof) {
        return y ? cov(x, *y, {rowvar, bias, ddof}) : cov(x, CovarianceOptions{rowvar, bias, ddof});
      },
      unlocked);
  m.def(
      "corrcoef",
      [](X x, MaybeX y, bool rowvar) {
        return y ? corrcoef(x, *y, {rowvar}) : corrcoef(x, CorrelationOptions{rowvar});
      },
      unlocked);
  m.def(
      "convolve", [](X a, X b, ConvolveMode mode) { return convolve(a, b, {mode}); }, unlocked);
  m.def(
      "convolve2d", [](X a, X b, ConvolveMode mode) { return convolve2d(a, b, {mode}); }, unlocked);
}

}  // namespace
}  // namespace hearth::python
