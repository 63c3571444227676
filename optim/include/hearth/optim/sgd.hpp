#pragma once

#include <hearth/optim/optimizer.hpp>

namespace hearth::optim {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// PyTorch's stochastic gradient descent, as one pass over all parameters of a group.
class SGD : public Optimizer {
 public:
  explicit SGD(std::vector<Tensor> parameters, const SGDOptions& options = {});
  explicit SGD(std::vector<ParamGroup> groups, const SGDOptions& options = {});

  void step() override;
};

}  // namespace hearth::optim
