#include "comm/combine.hpp"

#include <algorithm>
#include <array>

#include "backend/cpu/simd.hpp"
#include "backend/portable/binary_ops.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail {
namespace {

template <class T>
using Accumulator = std::conditional_t<ops::is_16_bit<T>, float, T>;

/// Loops over a block of accumulators, which stays in the first-level cache.
struct Loops {
  using Fold = void (*)(void* totals, const void* input, double weight, Index count);
  Fold load;
  Fold fold;
  void (*store)(void* output, const void* totals, Index count);
};

/// Only floating sums are hot enough to be compiled for each instruction set.
template <bool Hot, class Body>
void loop(Index count, const Body& body) {
  const auto run = [&]<int VectorBytes>() {
    const Body local = body;  // So that no store can alias its captures.
    const Index n = count;
#pragma omp simd
    for (Index i = 0; i < n; ++i) local(i);
  };
  if constexpr (Hot) {
    host::with_best_isa(run);
  } else {
    run.template operator()<16>();
  }
}

template <class To, class From>
void convert(void* output, const void* input, Index count) {
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(output, input, count * sizeof(To));
  } else {
    loop<true>(count, [out = static_cast<To*>(output), in = static_cast<const From*>(input)](
                          Index i) { out[i] = To(static_cast<Accumulator<To>>(in[i])); });
  }
}

template <class T>
void load(void* totals, const void* input, double /*weight*/, Index count) {
  convert<Accumulator<T>, T>(totals, input, count);
}

template <class T, class Op>
void fold(void* totals, const void* input, double /*weight*/, Index count) {
  using A = Accumulator<T>;
  loop<false>(count, [sum = static_cast<A*>(totals), in = static_cast<const T*>(input)](Index i) {
    sum[i] = Op::apply(sum[i], A(in[i]));
  });
}

template <class T, bool First>
void add_scaled(void* totals, const void* input, double weight, Index count) {
  using A = Accumulator<T>;
  auto* sum = static_cast<A*>(totals);
  if (weight == 0) {
    if (First) std::fill_n(sum, count, A(0));
    return;
  }
  loop<true>(count, [sum, in = static_cast<const T*>(input), scale = A(weight)](Index i) {
    sum[i] = First ? scale * A(in[i]) : sum[i] + scale * A(in[i]);
  });
}

template <class T>
auto store_for(DType result) {
  using A = Accumulator<T>;
  if constexpr (ops::is_float<A>) {
    if (result == float16) return convert<Half, A>;
    if (result == bfloat16) return convert<BFloat16, A>;
    return result == float32 ? convert<float, A> : convert<double, A>;
  } else {
    return convert<T, A>;
  }
}

template <class T>
Loops loops_for(Reduce op, DType result) {
  Loops loops{load<T>, nullptr, store_for<T>(result)};
  if (op == Reduce::Prod) loops.fold = fold<T, ops::Multiply>;
  if constexpr (!ops::is_complex<T>) {
    if (op == Reduce::Min) loops.fold = fold<T, ops::Minimum>;
    if (op == Reduce::Max) loops.fold = fold<T, ops::Maximum>;
  }
  if constexpr (ops::is_float<Accumulator<T>>) {
    if (op == Reduce::Sum) return {add_scaled<T, true>, add_scaled<T, false>, loops.store};
  } else {
    if (op == Reduce::Sum) loops.fold = fold<T, ops::Add>;
  }
  if constexpr (std::is_integral_v<T>) {
    if (op == Reduce::And) loops.fold = fold<T, ops::BitwiseAnd>;
    if (op == Reduce::Or) loops.fold = fold<T, ops::BitwiseOr>;
  }
  return loops;
}

/// Gradients of two ranks, without the trip through accumulators. The bits are the same.
void sum_pair(const PerRank<const std::byte*>& inputs, const PerRank<double>& weights,
              const PerRank<std::byte*>& outputs, Index count) {
  const auto* a = reinterpret_cast<const float*>(inputs[0]);
  const auto* b = reinterpret_cast<const float*>(inputs[1]);
  auto* first = reinterpret_cast<float*>(outputs[0]);
  auto* second = reinterpret_cast<float*>(outputs[1]);
  loop<true>(count, [=, scale_a = static_cast<float>(weights[0]),
                     scale_b = static_cast<float>(weights[1])](Index i) {
    const float sum = scale_a * a[i] + scale_b * b[i];
    first[i] = sum;
    second[i] = sum;
  });
}

}  // namespace

void combine(const CombineRule& rule, const PerRank<const std::byte*>& inputs,
             const PerRank<double>& weights, const PerRank<std::byte*>& outputs, Index count) {
  using Range = CombineRule::Range;
  const int ranks = inputs.size();
  const DType result = rule.result.value_or(rule.dtype);
  if (ranks == 2 && outputs.size() == 2 && rule.dtype == float32 && result == float32 &&
      rule.op == Reduce::Sum && rule.range == Range::all && weights[0] != 0 && weights[1] != 0 &&
      outputs[0] != nullptr && outputs[1] != nullptr) {
    sum_pair(inputs, weights, outputs, count);
    return;
  }

  const Loops loops =
      dispatch(rule.dtype, [&]<class T>() { return loops_for<T>(rule.op, result); });
  constexpr Index block_bytes = 4096;
  alignas(64) std::array<std::byte, block_bytes> totals;
  alignas(64) std::array<std::byte, block_bytes> before;
  const Index size = itemsize(rule.dtype);
  const Index block = block_bytes / itemsize(compute_dtype(rule.dtype));
  for (Index start = 0; start < count; start += block) {
    const Index length = std::min(block, count - start);
    const Index offset = start * size;
    for (int r = 0; r < ranks; ++r) {
      const bool wanted = rule.range != Range::all && outputs[r] != nullptr;
      const bool exclusive = wanted && rule.range == Range::exclusive && r > 0;
      if (exclusive) loops.store(before.data(), totals.data(), length);
      (r == 0 ? loops.load : loops.fold)(totals.data(), inputs[r] + offset, weights[r], length);
      if (exclusive) std::memcpy(outputs[r] + offset, before.data(), length * size);
      if (wanted && rule.range == Range::inclusive) {
        loops.store(outputs[r] + offset, totals.data(), length);
      }
    }
    if (rule.range != Range::all) continue;
    for (std::byte* output : outputs) {
      if (output != nullptr) loops.store(output + start * itemsize(result), totals.data(), length);
    }
  }
}

}  // namespace hearth::detail
