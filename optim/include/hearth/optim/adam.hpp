#pragma once

#include <array>
#include <hearth/optim/fused_optimizer.hpp>

namespace hearth::optim {

struct AdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};  ///< In a group, "beta1" and "beta2".
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;
  bool adam_w_mode = false;  ///< The decay shrinks the weight, and does not join the gradient.
  bool bias_correction = true;
  bool master_weights = false;
  std::optional<DType> state_dtype = std::nullopt;
  std::optional<Device> device = std::nullopt;
};

/// Its state is "exp_avg", "exp_avg_sq" and, with `amsgrad`, "max_exp_avg_sq".
class Adam : public FusedOptimizer {
 public:
  explicit Adam(std::vector<Tensor> parameters, const AdamOptions& options = {});
  explicit Adam(std::vector<ParamGroup> groups, const AdamOptions& options = {});
};

struct AdamWOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};  ///< In a group, "beta1" and "beta2".
  double eps = 1e-8;
  double weight_decay = 0.01;
  bool amsgrad = false;
  bool adam_w_mode = true;  ///< The decay shrinks the weight, and does not join the gradient.
  bool bias_correction = true;
  bool master_weights = false;
  std::optional<DType> state_dtype = std::nullopt;
  std::optional<Device> device = std::nullopt;
};

/// Adam with other defaults.
class AdamW : public FusedOptimizer {
 public:
  explicit AdamW(std::vector<Tensor> parameters, const AdamWOptions& options = {});
  explicit AdamW(std::vector<ParamGroup> groups, const AdamWOptions& options = {});
};

}  // namespace hearth::optim
