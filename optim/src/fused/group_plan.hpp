#pragma once

#include "fused/algorithm.hpp"
#include "state/fused_update.hpp"

namespace hearth::detail {

/// One parameter's part in a step. It has a gradient.
struct ParameterUpdate {
  Tensor parameter;
  Tensor gradient;
  Tensor output;  ///< May be undefined.
  optim::ParameterState* state = nullptr;
};

/// One group's part in a step.
struct GroupPlan {
  const Algorithm& algorithm;
  Recipe recipe;
  double gradient_factor;
  std::vector<ParameterUpdate> updates = {};

  /// Counts the step, and makes the state, or moves it, to suit the parameter. The operands' weight
  /// is the master copy if there is one, and their copy is then the parameter.
  FusedUpdate::Operands prepare(const ParameterUpdate& update) const;
  void run_passes(FusedUpdate& fused) const;
  /// For after the passes: fills an output that they could not, and notes the parameter's version.
  void finish(const ParameterUpdate& update) const;

  /// All three, for `updates`.
  void run() const;
};

/// Tells whether a tensor has been written or replaced since it was last looked at.
TensorStamp stamp_of(const Tensor& x);

}  // namespace hearth::detail
