#pragma once

#include <array>
#include <hearth/optim/fused_optimizer.hpp>
#include <limits>

namespace hearth::optim {

struct LAMBOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};  ///< In a group, "beta1" and "beta2".
  double eps = 1e-6;
  double weight_decay = 0.01;
  bool adam_w_mode = true;  ///< The decay joins the update, not the gradient.
  bool bias_correction = true;
  double min_coeff = 0;  ///< The bounds of the trust ratio.
  double max_coeff = std::numeric_limits<double>::infinity();
  bool master_weights = false;
  std::optional<DType> state_dtype = std::nullopt;
  std::optional<Device> device = std::nullopt;
};

/// Adam's update, scaled for each tensor by the trust ratio: the norm of the weight over that of
/// the update, or 1 if either is 0. It takes two passes. Its state is "exp_avg" and "exp_avg_sq".
class LAMB : public FusedOptimizer {
 public:
  explicit LAMB(std::vector<Tensor> parameters, const LAMBOptions& options = {});
  explicit LAMB(std::vector<ParamGroup> groups, const LAMBOptions& options = {});
};

}  // namespace hearth::optim
