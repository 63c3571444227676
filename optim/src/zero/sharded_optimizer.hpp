#pragma once

#include <hearth/optim/fused_optimizer.hpp>

#include "zero/gradients.hpp"
#include "zero/weights.hpp"

namespace hearth::detail {

/// Has an optimizer update this rank's pieces of the masters, in the place of the model's
/// parameters. It gets those back at the end, without state.
class ShardedOptimizer {
 public:
  /// Null unless it is one of Hearth's six, unchanged.
  static const Algorithm* algorithm_of(const optim::Optimizer& optimizer);

  /// The optimizer has no state, and only the layout's parameters. `state_dtype` is for Hearth's
  /// own.
  ShardedOptimizer(optim::Optimizer& optimizer, const ShardLayout& layout, ShardedWeights& weights,
                   Communicator traffic, std::optional<DType> state_dtype);
  ~ShardedOptimizer();
  ShardedOptimizer(const ShardedOptimizer&) = delete;
  ShardedOptimizer& operator=(const ShardedOptimizer&) = delete;

  /// Throws if the optimizer has gained or lost a parameter.
  void check_groups(const char* op) const;

  // All the rest is collective.

  /// That of the mean gradient of its parameters. Waits for the device.
  double gradient_norm(const ShardedGradients& gradients) const;
  /// Updates with the mean gradient times `factor`, and publishes the weights.
  void step(const ShardedGradients& gradients, double factor);

  /// That of the optimizer, with a flat DNDarray for each tensor.
  StateDict state_dict() const;
  /// The name there of a parameter's entry; empty if the optimizer does not have the parameter.
  std::string entry_name(int slot, const std::string& name) const;
  /// A state that does not fit changes nothing.
  void load_state_dict(const StateDict& state);

 private:
  void step_unfused(const optim::StepOptions& options);
  /// That of the parameter in "state.NUMBER.NAME", or -1.
  int slot_in(const std::string& entry) const;

  optim::Optimizer& optimizer_;
  const ShardLayout& layout_;
  ShardedWeights& weights_;
  Communicator traffic_;
  optim::FusedOptimizer* fused_ = nullptr;
  std::shared_ptr<const Algorithm> own_algorithm_;
  // Both in the optimizer's order.
  std::vector<int> slots_;
  std::vector<Tensor> pieces_;
};

}  // namespace hearth::detail
