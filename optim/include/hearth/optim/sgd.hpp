#pragma once

#include <hearth/optim/fused_optimizer.hpp>

namespace hearth::optim {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool wd_after_momentum = false;  ///< The decay joins the final direction, not the gradient.
  bool master_weights = false;
  std::optional<DType> state_dtype = std::nullopt;
  std::optional<Device> device = std::nullopt;
};

/// Stochastic gradient descent. With momentum, its state is "momentum_buffer".
class SGD : public FusedOptimizer {
 public:
  explicit SGD(std::vector<Tensor> parameters, const SGDOptions& options = {});
  explicit SGD(std::vector<ParamGroup> groups, const SGDOptions& options = {});
};

}  // namespace hearth::optim
