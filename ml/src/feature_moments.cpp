#include "feature_moments.hpp"

#include <hearth/core/tensor_functions.hpp>

#include "row_blocks.hpp"
#include "tensor/reduce.hpp"

namespace hearth::detail {
namespace {

/// Gives 0 where there are no samples, but still passes NaN on.
Expr per_weight(Expr total, Expr weight) { return total / where(weight > 0, weight, 1); }

FeatureMoments weighted_moments(const Tensor& rows, const Tensor& weights) {
  const Tensor weight = sum(weights, 0, {.keepdims = true});
  const Tensor wide = rows.astype(float64);
  const Tensor mean = fuse(&per_weight, matmul(weights, wide), weight);
  const Tensor squares = fuse([](Expr x, Expr centre) { return square(x - centre); }, wide, mean);
  return {weight, mean, matmul(weights, squares)};
}

}  // namespace

FeatureMoments feature_moments(const Tensor& rows, const Tensor& weights) {
  if (!weights.defined()) {
    const Reduced moments = reduce("fit", ReduceKind::moments, rows, AxisMask{1}, float64);
    return {Tensor::full({1}, rows.shape(0), {float64, rows.device()}), moments.value[0],
            moments.second[0]};
  }
  FeatureMoments total = feature_moments(rows.narrow(0, 0, 0));
  for_each_row_block(rows.shape(0), rows_in_block(rows.device(), rows.shape(1)), [&](Slice block) {
    total = merge_moments(total, weighted_moments(rows[block], weights[block]));
  });
  return total;
}

// Chan, Golub and LeVeque's update.
FeatureMoments merge_moments(const FeatureMoments& a, const FeatureMoments& b) {
  const Tensor weight = a.weight + b.weight;
  const Tensor gap = b.mean - a.mean;
  const Tensor step = gap * fuse(&per_weight, b.weight, weight);
  return {weight, a.mean + step, a.squares + b.squares + gap * a.weight * step};
}

FeatureMoments pool_moments(const FeatureMoments& own, const DNDarray& x) {
  if (!x.split()) return own;
  const Communicator& comm = x.comm();
  if (x.split() == 1) {
    const Counts counts = x.partition().counts();
    return {own.weight, comm.allgatherv(own.mean, counts), comm.allgatherv(own.squares, counts)};
  }
  const Tensor totals = concat({own.weight, own.mean * own.weight}, -1);
  comm.allreduce(totals);
  const Tensor weight = totals.narrow(-1, 0, 1);
  const Tensor rough = fuse(&per_weight, totals.narrow(-1, 1, own.mean.shape(-1)), weight);
  // The second round also finds what the rough mean is off by, so that of a constant is exact.
  const Tensor offset = own.mean - rough;
  const Tensor moment = offset * own.weight;
  const Tensor sums = stack({own.squares + moment * offset, moment});
  comm.allreduce(sums);
  const Tensor error = fuse(&per_weight, sums[1], weight);
  return {weight.clone(), rough + error, maximum(sums[0] - sums[1] * error, 0)};
}

}  // namespace hearth::detail
