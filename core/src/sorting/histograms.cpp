// Each rank counts its own shard, and the counts are summed.

#include <cmath>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/creation.hpp>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/histograms.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/function_ref.hpp"
#include "sorting/sort.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::fail;

using Weights = std::optional<DNDarray>;

void check_weights(const char* op, const DNDarray& x, const Weights& weights) {
  if (!weights) return;
  if (weights->shape() != x.shape()) {
    fail<ValueError>("{}: the weights have shape {}, but the array {}", op, weights->shape(),
                     x.shape());
  }
  if (is_complex(weights->dtype()))
    fail<TypeError>("{}: weights cannot be {}", op, weights->dtype());
  detail::check_same_ranks(op, x.comm(), weights->comm());
  detail::check_same_device(op, x.local(), weights->local());
}

/// `bins_of` gives the int64 bin of each element of a vector, out of range for one that has none.
Tensor tally(const DNDarray& x, const Weights& weights, Index bins,
             detail::FunctionRef<Tensor(const Tensor&)> bins_of) {
  // Bins and weights take more room than the elements, so only this many exist at a time.
  constexpr Index batch = Index{1} << 20;
  const NoGrad no_grad;
  Tensor totals =
      zeros({bins}, {.dtype = weights ? float64 : int64, .device = x.device(), .comm = x.comm()})
          .local();
  const Index size = x.local().size();
  const Tensor elements = x.local().reshape({size});
  const Tensor amounts =
      weights ? detail::redistribute(*weights, x.partition()).local().reshape({size}) : Tensor();
  for (Index first = 0; first < size; first += batch) {
    const Index count = std::min(batch, size - first);
    const Tensor indices = bins_of(elements.narrow(0, first, count)).contiguous();
    const Tensor wide =
        weights ? amounts.narrow(0, first, count).astype(float64).contiguous() : Tensor();
    detail::backend_of(totals).tally({indices.data<Index>(),
                                      weights ? wide.data<double>() : nullptr, count, bins,
                                      totals.raw_data()});
  }
  if (x.split()) x.comm().allreduce(totals);
  return totals;
}

DNDarray replicated(const char* op, const Tensor& totals, const DNDarray& x,
                    const Weights& weights) {
  return {weights ? detail::not_differentiable(op, totals, weights->local()) : totals,
          Partition(totals.shape()), x.comm()};
}

/// The edges ascend.
Histogram count_between(const DNDarray& x, const Tensor& edges, const HistogramOptions& options) {
  const Index bins = edges.size() - 1;
  const DType dtype = detail::comparison_dtype("histogram", x.dtype(), edges.dtype());
  const Tensor edge_keys = detail::to_keys(edges.astype(dtype));
  Tensor totals = tally(x, options.weights, bins, [&](const Tensor& elements) {
    const Tensor keys = detail::to_keys(elements.astype(dtype));
    Tensor passed = detail::search_keys(edge_keys.narrow(0, 0, bins), keys, Side::right);
    const auto bin = [](Expr count, Expr key, Expr last) {
      return where(key <= last, count - 1, -1);
    };
    return fuse(bin, std::move(passed), keys, edge_keys[bins]);
  });
  if (options.density) {
    const Tensor wide = edges.astype(float64);
    totals = totals / (wide.narrow(0, 1, bins) - wide.narrow(0, 0, bins)) / sum(totals);
  }
  return {replicated("histogram", totals, x, options.weights),
          {edges, Partition(edges.shape()), x.comm()}};
}

/// `result`, through which a backward pass fails if `source` is tracked.
Histogram refusing_gradients(const Histogram& result, const DNDarray& source) {
  const auto& [counts, edges] = result;
  return {detail::not_differentiable("histogram", counts, source),
          detail::not_differentiable("histogram", edges, source)};
}

BinRange checked_range(const DNDarray& x, const std::optional<BinRange>& given) {
  const NoGrad no_grad;
  BinRange range = given.value_or(BinRange{});
  if (!given && x.size() > 0) range = {min(x).item<double>(), max(x).item<double>()};
  if (!std::isfinite(range.high - range.low) || range.low > range.high) {
    fail<ValueError>("histogram: expected a finite range that ascends, got {} to {}{}", range.low,
                     range.high,
                     given ? "" : " from the elements; give a range to leave such elements out");
  }
  return range.low == range.high ? BinRange{range.low - 0.5, range.high + 0.5} : range;
}

}  // namespace

Histogram histogram(const DNDarray& x, Index bins, const HistogramOptions& options) {
  detail::check_ordered("histogram", x.dtype());
  check_weights("histogram", x, options.weights);
  if (bins < 1) fail<ValueError>("histogram: expected 1 or more bins, got {}", bins);
  detail::checked_size("histogram", {bins});
  const auto [low, high] = checked_range(x, options.range);
  const DType dtype = is_floating(x.dtype()) ? result_type(x.dtype(), float32) : float64;
  const Tensor edges =
      linspace(low, high, bins + 1, {.dtype = dtype, .device = x.device(), .comm = x.comm()})
          .local();
  if (!all(isfinite(edges)) || !all(edges.narrow(0, 0, bins) < edges.narrow(0, 1, bins))) {
    fail<ValueError>(
        "histogram: {} cannot hold the edges of {} bins from {} to {}; use fewer bins or a wider "
        "dtype",
        dtype, bins, low, high);
  }
  const Histogram result = count_between(x, edges, options);
  return options.range ? result : refusing_gradients(result, x);
}

Histogram histogram(const DNDarray& x, const DNDarray& edges, const HistogramOptions& options) {
  detail::check_ordered("histogram", x.dtype());
  detail::check_ordered("histogram", edges.dtype());
  check_weights("histogram", x, options.weights);
  detail::check_same_ranks("histogram", x.comm(), edges.comm());
  detail::check_same_device("histogram", x.local(), edges.local());
  if (options.range) fail<ValueError>("histogram: give edges or a range, not both");
  if (edges.ndim() != 1 || edges.size() < 2) {
    fail<ValueError>("histogram: expected a vector of 2 or more edges, got shape {}",
                     edges.shape());
  }
  const Tensor all_edges = gather(edges).detach().clone();
  if (!all(all_edges[Slice{0, -1}] <= all_edges[Slice{1}])) {
    fail<ValueError>("histogram: the edges must ascend, got {}", to_string(all_edges));
  }
  return refusing_gradients(count_between(x, all_edges, options), edges);
}

DNDarray bincount(const DNDarray& x, const BincountOptions& options) {
  if (!is_integer(x.dtype()) && x.dtype() != bool_) {
    fail<TypeError>("bincount: expected integers, got {}; histogram counts floats", x.dtype());
  }
  if (x.ndim() != 1) fail<ValueError>("bincount: expected a vector, got shape {}", x.shape());
  if (options.minlength < 0)
    fail<ValueError>("bincount: minlength is negative: {}", options.minlength);
  check_weights("bincount", x, options.weights);
  Index bins = options.minlength;
  if (x.size() > 0) {
    const Scalar least = min(x).item();
    const Scalar most = max(x).item();
    if (least.to<double>() < 0 || most.to<double>() >= 0x1p58) {
      fail<ValueError>("bincount: expected elements from 0 to below 2^58, got {} to {}", least,
                       most);
    }
    bins = std::max(bins, most.to<Index>() + 1);
  }
  const Tensor totals =
      tally(x, options.weights, bins, [](const Tensor& part) { return part.astype(int64); });
  return replicated("bincount", totals, x, options.weights);
}

}  // namespace hearth
