#pragma once

#include <hearth/core/communicator.hpp>

#include "parallel/rank_weight.hpp"

namespace hearth::detail {

struct BatchNormCall {
  const char* op;
  Tensor running_mean, running_var, weight, bias;
  bool training;
  double momentum, eps;
  std::optional<Communicator> comm = std::nullopt;  ///< The ranks whose samples make the batch.
  std::weak_ptr<RankWeight> rank_weight = {};       ///< Without one, the ranks count equally.
  Tensor residual = {};
  bool relu = false;
  Tensor batches = {};  ///< An int64 to raise by 1.
};

Tensor batch_norm(const Tensor& x, const BatchNormCall& call);

/// Whether `fused_batch_norm` takes `x`, which then needs no other rank's statistics.
bool suits_fused_batch_norm(const Tensor& x, const BatchNormCall& call);
/// Training, in two passes each way. The result has its channels last.
Tensor fused_batch_norm(const Tensor& x, const BatchNormCall& call);

}  // namespace hearth::detail
