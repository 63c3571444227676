#include "functional/batch_norm.hpp"

#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/normalization.hpp>

#include "base/dispatch.hpp"
#include "functional/formulas.hpp"
#include "functional/normalize.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace detail {
namespace {

constexpr AxisMask channel_axis = 0b10;

bool shares_statistics(const BatchNormCall& call) { return call.comm && call.comm->size() > 1; }

/// Merges deviations and not squares, which would cancel. All ranks get the same bits.
Spread spread_of_all(const Spread& own, const Communicator& comm) {
  // The counts stay on the host, so that nobody waits for a GPU.
  const Tensor count = Tensor::full({}, own.count, {int64, cpu});
  Pending<Tensor> counted = comm.iallreduce(count);
  const Tensor own_count = Tensor::full(own.mean.shape(), own.count, {float64, own.mean.device()});
  const Tensor all = comm.allgather(stack({own_count, own.mean, own.squared_deviations}));
  const auto total = counted.wait().item<Index>();

  const auto part = [&](Index which) { return all[{Slice{}, which}]; };
  const Tensor mean = sum(part(0) * part(1), 0) / std::max<Index>(total, 1);
  const auto around_mean = [](Expr n, Expr m, Expr squares, Expr middle) {
    return squares + n * square(m - middle);
  };
  return {mean, sum(fuse(around_mean, part(0), part(1), part(2), mean), 0), total};
}

/// The loss is the ranks' losses times their weights, and the wrapper will multiply this rank's
/// gradients by its own. So each rank's sums count by its weight, relative to this one's.
Tensor weighted_means(const Tensor& sums, Index count, const Communicator& comm,
                      const std::shared_ptr<RankWeight>& rank_weight) {
  const double weight = rank_weight ? rank_weight->for_this_pass() : 1;
  const Tensor totals = sums.astype(float64);
  comm.weighted_sum(totals, weight);
  const double factor = weight > 0 && count > 0 ? 1 / (weight * static_cast<double>(count)) : 0;
  return fuse([&](Expr total) { return (total * factor).astype(compute_dtype(sums.dtype())); },
              totals);
}

void update_running(const Tensor& running, const Tensor& value, double factor, double momentum) {
  const auto blend = [&](Expr old, Expr latest) {
    return widened(old) * (1 - momentum) + latest * (factor * momentum);
  };
  fuse_into(running.detach(), blend, running.detach(), value.reshape(running.shape()));
}

Tensor composed_batch_norm(const Tensor& x, const BatchNormCall& call) {
  if (!call.training) {
    const Shape along = reduced_shape(x.shape(), ~channel_axis, true);
    return normalize(x, call.weight, call.bias,
                     {call.op, 0, channel_axis, call.running_mean.detach().reshape(along),
                      call.running_var.detach().reshape(along), call.eps, x.dtype()});
  }

  const bool is_shared = shares_statistics(call);
  const Spread own = spread_over(x, ~channel_axis);
  const Spread spread = is_shared ? spread_of_all(own, *call.comm) : own;
  if (spread.count == 1) {
    fail<ValueError>(
        "{}: a batch with one value for each channel has no variance; use a larger one{}", call.op,
        call.comm ? "" : ", SyncBatchNorm, or eval()");
  }
  if (call.running_mean.defined() && spread.count > 0) {
    update_running(call.running_mean, spread.mean, 1, call.momentum);
    update_running(call.running_var, spread.squared_deviations,
                   1 / static_cast<double>(spread.count - 1), call.momentum);
  }
  Normalization how{
      call.op,  ~channel_axis, channel_axis, spread.mean, spread.squared_deviations / spread.count,
      call.eps, x.dtype()};
  if (is_shared) {
    how.average_over_ranks = [count = spread.count, comm = *call.comm,
                              rank_weight = call.rank_weight](const Tensor& sums) {
      return weighted_means(sums, count, comm, rank_weight.lock());
    };
  }
  return normalize(x, call.weight, call.bias, how);
}

}  // namespace

Tensor batch_norm(const Tensor& x, const BatchNormCall& call) {
  check_normalized(call.op, x, {call.running_mean, call.running_var, call.weight, call.bias},
                   {checked_channels(call.op, x)}, call.eps);
  const bool tracks = call.running_mean.defined();
  if (tracks != call.running_var.defined() || (!tracks && !call.training)) {
    fail<ValueError>("{}: expected both running statistics, or in training neither", call.op);
  }
  if (call.residual.defined() &&
      (call.residual.shape() != x.shape() || !is_floating(call.residual.dtype()))) {
    fail<ValueError>("{}: the residual must be floating and of shape {}, not {} of shape {}",
                     call.op, x.shape(), call.residual.dtype(), call.residual.shape());
  }
  check_same_device(call.op, x, call.residual);
  if (call.training && !shares_statistics(call) && suits_fused_batch_norm(x, call)) {
    return fused_batch_norm(x, call);
  }
  Tensor y = composed_batch_norm(x, call);
  if (Tensor batches = call.batches; batches.defined()) batches += 1;
  if (call.residual.defined()) y = std::move(y) + call.residual;
  return call.relu ? relu(std::move(y)) : y;
}

}  // namespace detail

Tensor nn::functional::batch_norm(const Tensor& x, const Tensor& running_mean,
                                  const Tensor& running_var, const Tensor& weight,
                                  const Tensor& bias, bool training, double momentum, double eps) {
  return detail::batch_norm(
      x, {"batch_norm", running_mean, running_var, weight, bias, training, momentum, eps});
}

}  // namespace hearth
