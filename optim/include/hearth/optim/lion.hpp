#pragma once

#include <array>
#include <hearth/optim/fused_optimizer.hpp>

namespace hearth::optim {

struct LionOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};  ///< In a group, "beta1" and "beta2".
  double weight_decay = 0;
  bool master_weights = false;
  std::optional<DType> state_dtype = std::nullopt;
  std::optional<Device> device = std::nullopt;
};

/// Steps by the sign of a blend of gradient and momentum. Its state is "exp_avg".
class Lion : public FusedOptimizer {
 public:
  explicit Lion(std::vector<Tensor> parameters, const LionOptions& options = {});
  explicit Lion(std::vector<ParamGroup> groups, const LionOptions& options = {});
};

}  // namespace hearth::optim
