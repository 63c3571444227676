#pragma once

#include "backend/portable/numbers.hpp"

// An update rule is a plain struct of options, passed to the kernel by value. `apply` updates one
// element in float or double. `state` holds that element of the first `state_count()` state
// tensors, and `step` counts this parameter's updates from 1.

namespace hearth::ops {

constexpr int max_update_states = 3;

struct SgdRule {
  static constexpr const char* name = "SgdRule";
  static constexpr int max_states = 1;

  double lr;
  double momentum;
  double dampening;
  double weight_decay;
  bool nesterov;

  int state_count() const { return momentum != 0 ? 1 : 0; }

  template <class T>
  void apply(T& weight, T gradient, T* state, long long step) const {
    // A test, not a product with 0, which would turn an infinite weight into NaN.
    if (weight_decay != 0) gradient += T(weight_decay) * weight;
    if (momentum != 0) {
      state[0] = step == 1 ? gradient : T(momentum) * state[0] + T(1 - dampening) * gradient;
      gradient = nesterov ? gradient + T(momentum) * state[0] : state[0];
    }
    weight -= T(lr) * gradient;
  }
};

}  // namespace hearth::ops
