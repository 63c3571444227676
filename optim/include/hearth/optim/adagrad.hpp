#pragma once

#include <hearth/optim/fused_optimizer.hpp>

namespace hearth::optim {

struct AdagradOptions {
  double lr = 0.01;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  bool adagrad_w_mode = false;  ///< The decay joins the final direction, not the gradient.
  bool master_weights = false;
  std::optional<DType> state_dtype = std::nullopt;
  std::optional<Device> device = std::nullopt;
};

/// Its state is "sum".
class Adagrad : public FusedOptimizer {
 public:
  explicit Adagrad(std::vector<Tensor> parameters, const AdagradOptions& options = {});
  explicit Adagrad(std::vector<ParamGroup> groups, const AdagradOptions& options = {});
};

}  // namespace hearth::optim
