#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/loops.hpp"
#include "backend/cpu/streaming.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"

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

/// Threads share pieces of this size. Cutting the same way for any number of them keeps the bits.
constexpr Index piece_size = 16384;
/// Arrays of other dtypes pass through the first-level cache in blocks of this size.
constexpr Index block_size = 512;

using Sums = std::array<double, ops::update_sums>;

template <class T>
struct Arrays {
  T* weight;
  const T* gradient;
  T* state[ops::max_update_states];
};

template <class T, class Stored, int States, class Rule>
void apply_rule(const Rule& options, ops::StepTerms given_terms, double gradient_factor,
                const Arrays<T>& given, Index size, Sums& sums) {
  const auto loop = [&]<int Bytes>() {
    // Copies, which the stores cannot alias.
    const Rule rule = options;
    const ops::StepTerms terms = given_terms;
    const Arrays<T> arrays = given;
    const auto factor = static_cast<T>(gradient_factor);
    const Index count = size;
    const auto update = [&](Index i) {
      ops::UpdateElement<T, Stored> x{arrays.weight[i], 0, {}, {-0.0, -0.0}};
      if constexpr (Rule::traits.reads_gradient) x.gradient = arrays.gradient[i] * factor;
      for (int s = 0; s < States; ++s) x.state[s] = arrays.state[s][i];
      rule.apply(x, terms);
      for (int s = 0; Rule::traits.writes && s < States; ++s) arrays.state[s][i] = x.state[s];
      if constexpr (Rule::traits.writes) arrays.weight[i] = x.weight;
      return std::pair(x.sums[0], x.sums[1]);
    };
    if constexpr (Rule::traits.makes_totals) {
      // Through arrays, since a loop that also adds up does not vectorise.
      double parts[ops::update_sums][block_size];
      double totals[ops::update_sums] = {};
      for (Index first = 0; first < count; first += block_size) {
        const Index length = std::min(block_size, count - first);
        HEARTH_INDEPENDENT
        for (Index i = 0; i < length; ++i) std::tie(parts[0][i], parts[1][i]) = update(first + i);
        for (int k = 0; k < ops::update_sums; ++k) totals[k] += sum_of<Bytes>(parts[k], length);
      }
      for (int k = 0; k < ops::update_sums; ++k) sums[k] += totals[k];
    } else {
      const T* gradient = Rule::traits.reads_gradient ? arrays.gradient : arrays.weight;
      [&]<int... State>(std::integer_sequence<int, State...>) {
        for_each_fetching(count, update, arrays.weight, gradient, arrays.state[State]...);
      }(std::make_integer_sequence<int, States>());
    }
  };
  if constexpr (ops::is_same<T, float>) {
    with_best_isa(loop);
  } else {
    loop.template operator()<16>();
  }
}

/// A rule for one parameter, with its types erased, so that what follows is compiled once.
template <class T>
struct Kernel {
  ops::RuleTraits traits;
  int states;
  FunctionRef<void(Index slot, const Arrays<T>&, Index size, Sums&)> apply;
};

void* element(const void* data, DType dtype, Index position) {
  return const_cast<char*>(static_cast<const char*>(data)) + position * itemsize(dtype);
}

template <class T>
Sums update_piece(const UpdateCall& call, const Kernel<T>& kernel, Index number, Index begin,
                  Index end) {
  const UpdateSlot& slot = call.slots[number];
  const UpdateDtypes& dtypes = call.dtypes;
  const bool converts = dtypes != UpdateDtypes{dtype_of<T>, dtype_of<T>, dtype_of<T>, {}};
  const Index step = converts ? block_size : piece_size;
  alignas(64) T converted[2 + ops::max_update_states][block_size];
  Sums sums{};
  for (Index first = begin; first < end; first += step) {
    const Index count = std::min(step, end - first);
    const auto load = [&](const void* data, DType dtype, T* spare) {
      if (dtype == dtype_of<T>) return static_cast<T*>(element(data, dtype, first));
      convert_elements(dtype, element(data, dtype, first), dtype_of<T>, spare, count);
      return spare;
    };
    const auto store = [&](const T* values, void* data, DType dtype) {
      void* target = element(data, dtype, first);
      if (target != values) convert_elements(dtype_of<T>, values, dtype, target, count);
    };
    Arrays<T> arrays{load(slot.weight, dtypes.weight, converted[0]), nullptr, {}};
    if (kernel.traits.reads_gradient)
      arrays.gradient = load(slot.gradient, dtypes.gradient, converted[1]);
    for (int s = 0; s < kernel.states; ++s)
      arrays.state[s] = load(slot.state[s], dtypes.state, converted[2 + s]);
    kernel.apply(number, arrays, count, sums);
    if (!kernel.traits.writes) continue;
    for (int s = 0; s < kernel.states; ++s) store(arrays.state[s], slot.state[s], dtypes.state);
    store(arrays.weight, slot.weight, dtypes.weight);
    if (dtypes.copy) store(arrays.weight, slot.copy, *dtypes.copy);
  }
  return sums;
}

/// Threads share the elements of all tensors, as if those were joined.
template <class T>
void update_all(const UpdateCall& call, const Kernel<T>& kernel) {
  struct Piece {
    Index slot, begin, position;
    Sums sums;
  };
  std::vector<Piece> pieces;
  pieces.reserve(call.slots.size());
  Index total = 0;
  for (Index slot = 0; slot < std::ssize(call.slots); total += call.slots[slot++].size) {
    for (Index begin = 0; begin < call.slots[slot].size; begin += piece_size) {
      pieces.push_back({slot, begin, total + begin, {}});
    }
  }
  parallel_for(total, 1, [&](Index begin, Index end) {
    [[maybe_unused]] const FlushSubnormals flush;
    auto piece = std::partition_point(pieces.begin(), pieces.end(),
                                      [&](const Piece& other) { return other.position < begin; });
    for (; piece != pieces.end() && piece->position < end; ++piece) {
      piece->sums = update_piece(call, kernel, piece->slot, piece->begin,
                                 std::min(piece->begin + piece_size, call.slots[piece->slot].size));
    }
  });
  if (!kernel.traits.makes_totals) return;
  std::fill_n(call.totals, call.slots.size() * ops::update_sums, 0.0);
  for (const Piece& piece : pieces) {
    for (int k = 0; k < ops::update_sums; ++k)
      call.totals[piece.slot * ops::update_sums + k] += piece.sums[k];
  }
}

template <class T, class Stored, class Rule, int States = Rule::traits.min_states>
void update_with(const Rule& rule, const UpdateCall& call) {
  if constexpr (States < Rule::traits.max_states) {
    if (ops::state_count(rule) > States)
      return update_with<T, Stored, Rule, States + 1>(rule, call);
  }
  const auto apply = [&](Index slot, const Arrays<T>& arrays, Index size, Sums& sums) {
    Rule own = rule;
    if constexpr (Rule::traits.reads_totals) {
      own = rule.refine(call.totals + (call.shares_totals ? 0 : slot * ops::update_sums));
    }
    apply_rule<T, std::conditional_t<States == 0, T, Stored>, States>(
        own, call.slots[slot].terms, call.gradient_factor, arrays, size, sums);
  };
  update_all<T>(call, {Rule::traits, States, apply});
}

template <class Rule>
void dispatch_rule(const Rule& rule, const UpdateCall& call) {
  if (call.dtypes.weight == float64) return update_with<double, double>(rule, call);
  if constexpr (Rule::traits.rounds_state) {
    if (call.dtypes.state == float16) return update_with<float, Half>(rule, call);
    if (call.dtypes.state == bfloat16) return update_with<float, BFloat16>(rule, call);
  }
  update_with<float, float>(rule, call);
}

}  // namespace

void update(const UpdateCall& call) {
  std::visit([&](const auto& rule) { dispatch_rule(rule, call); }, call.rule);
}

}  // namespace hearth::detail::host
