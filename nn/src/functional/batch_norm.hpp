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
};

Tensor batch_norm(const Tensor& x, const BatchNormCall& call);

}  // namespace hearth::detail
