#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

/// The state of a unit that gets no gradient decays into subnormal numbers and stays there, and
/// many processors are a hundred times slower on those. Within this scope they count as 0.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { __builtin_ia32_ldmxcsr(saved_ | flush_inputs_and_results); }
  ~FlushSubnormals() { __builtin_ia32_ldmxcsr(saved_); }

 private:
  static constexpr unsigned flush_inputs_and_results = 0x8040;
  unsigned saved_ = __builtin_ia32_stmxcsr();
#endif
};

template <class T, int States, class Rule>
void update_range(const Rule& options, const UpdateSlot& given, Index begin, Index end) {
  using Compute = std::conditional_t<ops::is_16_bit<T>, float, T>;
  with_best_isa([&]<int>() {
    // Copies, which the stores cannot alias.
    const Rule rule = options;
    const UpdateSlot slot = given;
    const Index last = end;
    HEARTH_INDEPENDENT
    for (Index i = begin; i < last; ++i) {
      Compute weight = static_cast<T*>(slot.weight)[i];
      Compute state[ops::max_update_states] = {};
      for (int s = 0; s < States; ++s) state[s] = static_cast<T*>(slot.state[s])[i];
      rule.apply(weight, Compute(static_cast<const T*>(slot.gradient)[i]), state, slot.step);
      for (int s = 0; s < States; ++s) static_cast<T*>(slot.state[s])[i] = T(state[s]);
      static_cast<T*>(slot.weight)[i] = T(weight);
    }
  });
}

/// Threads share the elements of all tensors, as if those were joined.
template <class T, int States = 0, class Rule>
void update_all(const Rule& rule, std::span<const UpdateSlot> slots) {
  if constexpr (States < Rule::max_states) {
    if (rule.state_count() > States) return update_all<T, States + 1>(rule, slots);
  }
  Index total = 0;
  for (const UpdateSlot& slot : slots) total += slot.size;
  parallel_for(total, 1, [&](Index begin, Index end) {
    [[maybe_unused]] const FlushSubnormals flush;
    Index first = 0;
    for (const UpdateSlot& slot : slots) {
      update_range<T, States>(rule, slot, std::max<Index>(begin - first, 0),
                              std::min(end - first, slot.size));
      first += slot.size;
    }
  });
}

}  // namespace

void update(const UpdateCall& call) {
  dispatch_among<float, double, Half, BFloat16>("step", call.dtype, [&]<class T>() {
    std::visit([&](const auto& rule) { update_all<T>(rule, call.slots); }, call.rule);
  });
}

}  // namespace hearth::detail::host
