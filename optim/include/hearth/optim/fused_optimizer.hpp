#pragma once

#include <hearth/optim/optimizer.hpp>
#include <memory>
#include <optional>

namespace hearth::detail {
class Algorithm;
}  // namespace hearth::detail

namespace hearth::optim {

/// Lists have one entry for each parameter, through all groups in order, or are empty.
struct StepOptions {
  /// Used in place of the parameters' own gradients, in any floating dtype. An undefined entry
  /// leaves its parameter alone.
  std::vector<Tensor> grads = {};
  /// Gradients are divided by this as they are read.
  double grad_scale = 1;
  /// The updated parameters are written to these too, in their dtypes. Entries may be undefined.
  std::vector<Tensor> output_params = {};
};

/// The base of Hearth's own optimizers. A step is one pass over all tensors of a group, which must
/// be on one device, and never waits for a GPU. A step that is refused changes nothing.
///
/// Besides its own options, every group has "lr_mult" and "wd_mult", which multiply its "lr" and
/// "weight_decay". The options of each optimizer have these three too:
///   master_weights  keep a float32 copy of each 16-bit parameter, and update that;
///   state_dtype     the dtype of moments; by default the parameter's, or its master copy's;
///   device          refuse to step a parameter that is elsewhere.
class FusedOptimizer : public Optimizer {
 public:
  ~FusedOptimizer() override;

  void step() override { step({}); }
  void step(const StepOptions& options);

 protected:
  FusedOptimizer(std::vector<ParamGroup> groups,
                 std::shared_ptr<const detail::Algorithm> algorithm);
  FusedOptimizer(std::vector<Tensor> parameters,
                 std::shared_ptr<const detail::Algorithm> algorithm);

 private:
  friend class detail::ShardedOptimizer;

  /// Throws for a group whose parameters lie where this optimizer cannot update them.
  virtual void check_devices(const ParamGroup& group) const;
  /// Carries out a step that has passed all checks.
  virtual void apply(std::vector<detail::GroupPlan>& plans);

  std::shared_ptr<const detail::Algorithm> algorithm_;
};

}  // namespace hearth::optim
