#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// Applies a rule with `States` state tensors. A block works within one parameter.
template <class Rule, class T, int States>
struct Update {
  using Arguments = UpdateArguments<Rule>;
  using Values = Pack<T, update_width>;

  template <bool Whole>
  static void apply(const Rule& rule, const UpdateTensor& tensor, Index at, int count) {
    const auto load = [&](const void* data) {
      const T* from = static_cast<const T*>(data) + at;
      return Whole ? Values::load(from) : Values::load_some(from, count);
    };
    const auto store = [&](const Values& values, void* data) {
      T* to = static_cast<T*>(data) + at;
      Whole ? values.store(to) : values.store_some(to, count);
    };

    Values weights = load(tensor.weight);
    const Values gradients = load(tensor.gradient);
    Values states[ops::max_update_states];
#pragma unroll
    for (int s = 0; s != States; ++s) states[s] = load(tensor.state[s]);
#pragma unroll
    for (int lane = 0; lane < update_width; ++lane) {
      auto weight = ops::convert<Compute<T>>(weights[lane]);
      Compute<T> state[ops::max_update_states] = {};
#pragma unroll
      for (int s = 0; s != States; ++s) state[s] = ops::convert<Compute<T>>(states[s][lane]);
      rule.apply(weight, ops::convert<Compute<T>>(gradients[lane]), state, tensor.step);
      weights[lane] = ops::convert<T>(weight);
#pragma unroll
      for (int s = 0; s != States; ++s) states[s][lane] = ops::convert<T>(state[s]);
    }
    store(weights, tensor.weight);
#pragma unroll
    for (int s = 0; s != States; ++s) store(states[s], tensor.state[s]);
  }

  static void run(const Arguments& a) {
    int owner = 0;
    while (blockIdx.x >= a.end_block[owner]) ++owner;
    const UpdateTensor& tensor = a.tensors[owner];
    const Index block = blockIdx.x - (owner == 0 ? 0 : a.end_block[owner - 1]);
    const Index at = (block * block_size + threadIdx.x) * update_width;
    const Index left = tensor.size - at;
    if (tensor.aligned && left >= update_width) {
      apply<true>(a.rule, tensor, at, update_width);
    } else if (left > 0) {
      apply<false>(a.rule, tensor, at, int(min(left, Index(update_width))));
    }
  }
};

}  // namespace hearth::detail::cuda
