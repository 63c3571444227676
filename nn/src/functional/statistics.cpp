#include "functional/statistics.hpp"

#include <hearth/core/elementwise.hpp>

#include "base/dispatch.hpp"
#include "tensor/reduce.hpp"

namespace hearth::detail {
namespace {

/// Of the runs of `axes` that lie side by side in memory, the outermost that shrinks `x` well,
/// since that one is summed a whole vector at a time. Otherwise the longest.
AxisMask first_stage(const Tensor& x, AxisMask axes) {
  constexpr Index long_enough = 32;
  if (x.size() == 0) return axes;
  AxisMask best = 0;
  AxisMask run = 0;
  for (const Index axis : memory_order(x.shape(), x.strides())) {
    if (x.shape()[axis] == 1) continue;
    const bool reduced = has_axis(axes, static_cast<int>(axis));
    if (!reduced && reduced_count(x.shape(), best) >= long_enough) break;
    run = reduced ? run | (AxisMask{1} << axis) : 0;
    if (reduced_count(x.shape(), run) > reduced_count(x.shape(), best)) best = run;
  }
  return best;
}

}  // namespace

Spread spread_over(const Tensor& x, AxisMask axes) {
  const AxisMask stage = first_stage(x, axes);
  const Reduced parts = reduce("normalization", ReduceKind::moments, x, stage, float64);
  const Index each = reduced_count(x.shape(), stage);
  if (reduced_count(parts.value.shape(), axes) == 1) return {parts.value, parts.second, each};
  const Spread between = spread_over(parts.value, axes);
  const auto join = [&](Expr within, Expr of_means) { return within + of_means * each; };
  return {between.mean, fuse(join, sum_over(parts.second, axes), between.squared_deviations),
          each * between.count};
}

Tensor sum_over(const Tensor& x, AxisMask axes) {
  Tensor total = x;
  while (reduced_count(total.shape(), axes) != 1) {
    total = reduce("normalization", ReduceKind::sum, total, first_stage(total, axes),
                   compute_dtype(x.dtype()))
                .value;
  }
  return total;
}

}  // namespace hearth::detail
