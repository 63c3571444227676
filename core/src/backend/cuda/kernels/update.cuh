#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

inline const UpdateTensor* list_of(const UpdateTensors& tensors) {
  return tensors.table != nullptr ? tensors.table : tensors.inline_tensors;
}

struct UpdateSums {
  double values[ops::update_sums] = {};

  void merge(const UpdateSums& other) {
    for (int k = 0; k < ops::update_sums; ++k) values[k] += other.values[k];
  }
};

/// The whole block must call it.
inline void store_block_total(const UpdateSums& mine, double* to) {
  for (int k = 0; k < ops::update_sums; ++k) {
    const double total = merge_lanes(Total<double>{mine.values[k]}, block_size).value;
    if (threadIdx.x == 0) to[k] = total;
  }
}

/// Applies a rule with `States` state tensors. A block works within one parameter.
template <class Rule, int States, class Weight, class Gradient, class State, bool Copies,
          class Copy>
struct Update {
  using Arguments = UpdateArguments<Rule>;
  using T = Compute<Weight>;

  /// Up to `update_width` neighbouring elements of each array.
  template <bool Whole>
  struct Run {
    Index at;
    int count;

    template <class Stored>
    Pack<Stored, update_width> load(const void* data) const {
      using Values = Pack<Stored, update_width>;
      const Stored* from = static_cast<const Stored*>(data) + at;
      return Whole ? Values::load(from) : Values::load_some(from, count);
    }
    template <class Stored>
    void store(const Pack<Stored, update_width>& values, void* data) const {
      Stored* to = static_cast<Stored*>(data) + at;
      Whole ? values.store(to) : values.store_some(to, count);
    }
  };

  template <bool Whole>
  static void apply(const Rule& rule, T factor, const UpdateTensor& tensor, Run<Whole> run,
                    UpdateSums& sums) {
    auto weights = run.template load<Weight>(tensor.weight);
    Pack<Gradient, update_width> gradients{};
    if constexpr (Rule::traits.reads_gradient)
      gradients = run.template load<Gradient>(tensor.gradient);
    Pack<State, update_width> states[ops::max_update_states];
    Pack<Copy, update_width> copies;
#pragma unroll
    for (int s = 0; s != States; ++s) states[s] = run.template load<State>(tensor.state[s]);
#pragma unroll
    for (int lane = 0; lane < update_width; ++lane) {
      ops::UpdateElement<T, State> x{ops::convert<T>(weights[lane]),
                                     ops::convert<T>(gradients[lane]) * factor};
#pragma unroll
      for (int s = 0; s != States; ++s) x.state[s] = ops::convert<T>(states[s][lane]);
      rule.apply(x, tensor.terms);
      weights[lane] = ops::convert<Weight>(x.weight);
      copies[lane] = ops::convert<Copy>(x.weight);
#pragma unroll
      for (int s = 0; s != States; ++s) states[s][lane] = ops::convert<State>(x.state[s]);
      if (Whole || lane < run.count) sums.merge({{x.sums[0], x.sums[1]}});
    }
    if (!Rule::traits.writes) return;
    run.store(weights, tensor.weight);
    if constexpr (Copies) run.store(copies, tensor.copy);
#pragma unroll
    for (int s = 0; s != States; ++s) run.store(states[s], tensor.state[s]);
  }

  static void run(const Arguments& a) {
    const UpdateTensor* list = list_of(a.tensors);
    int owner = 0;
    for (int end = a.tensors.count; end - owner > 1;) {
      const int middle = (owner + end) / 2;
      (list[middle].first_block <= blockIdx.x ? owner : end) = middle;
    }
    const UpdateTensor tensor = list[owner];
    Rule rule = a.rule;
    if constexpr (Rule::traits.reads_totals) {
      rule = rule.refine(a.tensors.totals + (a.shares_totals ? 0 : owner * ops::update_sums));
    }

    UpdateSums sums;
    const Index first_round = Index(blockIdx.x - tensor.first_block) * a.tensors.rounds;
    for (Index round = first_round; round < first_round + a.tensors.rounds; ++round) {
      const Index at = (round * block_size + threadIdx.x) * update_width;
      const Index left = tensor.size - at;
      if (tensor.aligned && left >= update_width) {
        apply(rule, T(a.gradient_factor), tensor, Run<true>{at, update_width}, sums);
      } else if (left > 0) {
        apply(rule, T(a.gradient_factor), tensor,
              Run<false>{at, int(min(left, Index(update_width)))}, sums);
      }
    }
    if constexpr (Rule::traits.makes_totals) {
      store_block_total(sums, a.tensors.partials + Index(blockIdx.x) * ops::update_sums);
    }
  }
};

/// A block for each parameter adds up the sums that its blocks of `Update` left, in a fixed order.
struct UpdateTotals {
  using Arguments = UpdateTensors;

  static void run(const Arguments& a) {
    const UpdateTensor& tensor = list_of(a)[blockIdx.x];
    const Index per_block = Index(a.rounds) * block_size * update_width;
    const Index blocks = (tensor.size + per_block - 1) / per_block;
    UpdateSums sums;
#pragma unroll 4
    for (Index block = threadIdx.x; block < blocks; block += block_size) {
      const double* part = a.partials + (tensor.first_block + block) * ops::update_sums;
      sums.merge({{part[0], part[1]}});
    }
    store_block_total(sums, a.totals + Index(blockIdx.x) * ops::update_sums);
  }
};

}  // namespace hearth::detail::cuda
