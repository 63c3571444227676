#pragma once

#include <hearth/optim/adagrad.hpp>
#include <hearth/optim/adam.hpp>
#include <hearth/optim/lamb.hpp>
#include <hearth/optim/lion.hpp>
#include <hearth/optim/sgd.hpp>
#include <variant>

namespace hearth::detail {
class Offloader;
}

namespace hearth::optim {

/// One of Hearth's optimizers, named by its options.
using OptimizerOptions =
    std::variant<SGDOptions, AdamOptions, AdamWOptions, AdagradOptions, LionOptions, LAMBOptions>;

struct HybridDeviceOptimizerOptions {
  /// Whole GPU tensors go to the host, from the first on, until it has this share of their
  /// elements.
  double offload_fraction = 0.5;
  /// Copies run on streams of their own, beside both updates. The results are the same.
  bool overlap_cpu_optimizer_d2h_h2d = true;
  /// Copies overlap only from and to pinned memory.
  bool pin_cpu_grads = true;
  bool pin_cpu_params = true;
  /// The same as the optimizer's `master_weights`.
  bool param_update_in_fp32 = false;
};

/// Keeps the state of some GPU parameters in host memory, and updates them there, by the same rule
/// as the rest. The model stays on the GPU. Groups may mix devices; host parameters stay there.
///
///     HybridDeviceOptimizer optimizer(net.parameters(), AdamOptions{.lr = 1e-4},
///     {.offload_fraction = 1});
///
/// `step` returns when the host's part is done; the last weights are then still on their way, and
/// later GPU work waits for them.
class HybridDeviceOptimizer : public FusedOptimizer {
 public:
  HybridDeviceOptimizer(std::vector<Tensor> parameters, const OptimizerOptions& optimizer,
                        const HybridDeviceOptimizerOptions& options = {});
  HybridDeviceOptimizer(std::vector<ParamGroup> groups, const OptimizerOptions& optimizer,
                        const HybridDeviceOptimizerOptions& options = {});
  ~HybridDeviceOptimizer() override;

 private:
  void check_devices(const ParamGroup& /*group*/) const override {}
  void apply(std::vector<detail::GroupPlan>& plans) override;
  std::vector<Device> state_devices() const override;

  HybridDeviceOptimizerOptions options_;
  std::map<int, std::unique_ptr<detail::Offloader>> offloaders_;  // By the GPU's number.
};

}  // namespace hearth::optim
