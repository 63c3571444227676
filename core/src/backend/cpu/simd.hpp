#pragma once

// Runs a lambda `[&]<int VectorBytes>() {...}` compiled for AVX-512 (64), AVX2 (32) or the baseline
// (16). All that it calls is inlined into it, and so compiled the same way. Start threads outside
// it.

/// Put before a loop in which no iteration reads what another writes.
#ifdef __clang__
#define HEARTH_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define HEARTH_INDEPENDENT _Pragma("GCC ivdep")
#endif

/// Targets for x86-64-v3 and v4. They add features, since GCC inlines nothing into a function whose
/// `arch=` differs from a user's -march.
#define HEARTH_AVX2 "avx2,bmi,bmi2,f16c,fma,lzcnt,movbe,popcnt"
#define HEARTH_AVX512 HEARTH_AVX2 ",avx512f,avx512bw,avx512cd,avx512dq,avx512vl"

namespace hearth::detail::host {

/// The widest vector that this processor has, lowered by HEARTH_VECTOR_BYTES.
int best_vector_bytes();

/// AMD's cores follow long runs of memory by themselves, and hints mostly slow them.
extern const bool is_amd;

#ifdef __x86_64__
template <class Body>
[[gnu::target(HEARTH_AVX512), gnu::flatten]] void with_avx512(const Body& body) {
  body.template operator()<64>();
}

template <class Body>
[[gnu::target(HEARTH_AVX2), gnu::flatten]] void with_avx2(const Body& body) {
  body.template operator()<32>();
}
#endif

template <class Body>
[[gnu::flatten]] void with_baseline(const Body& body) {
  body.template operator()<16>();
}

/// Uses vectors of at most `limit` bytes, or the baseline's.
template <class Body>
void with_best_isa(const Body& body, [[maybe_unused]] long limit = 64) {
#ifdef __x86_64__
  static const int best = best_vector_bytes();
  if (best >= 64 && limit >= 64) return with_avx512(body);
  if (best >= 32 && limit >= 32) return with_avx2(body);
#endif
  with_baseline(body);
}

/// A vector register of `T`, or with `Bytes` of `sizeof(T)` a single one.
template <class T, int Bytes>
struct Simd {
  using Vector [[gnu::vector_size(Bytes)]] = T;
  using Unaligned [[gnu::vector_size(Bytes), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
  static constexpr int lanes = Bytes / sizeof(T);

  // References, since passing a vector by value depends on the instruction set.
  static const Unaligned& at(const T* data) { return *reinterpret_cast<const Unaligned*>(data); }
  static Unaligned& at(T* data) { return *reinterpret_cast<Unaligned*>(data); }
};

template <int Bytes, class T>
double sum_of(const T* values, long count) {
  using S = Simd<T, Bytes>;
  typename S::Vector sums[4] = {};
  long i = 0;
  for (; i + 4 * S::lanes <= count; i += 4 * S::lanes) {
    for (int v = 0; v < 4; ++v) sums[v] += S::at(values + i + v * S::lanes);
  }
  const typename S::Vector joined = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  double total = 0;
  for (int lane = 0; lane < S::lanes; ++lane) total += joined[lane];
  for (; i < count; ++i) total += values[i];
  return total;
}

/// Stops GCC from loading a vector again for each of its uses, which makes a tile load-bound.
template <class Vector>
[[gnu::always_inline]] inline void keep_in_register([[maybe_unused]] Vector& value) {
#if defined(__x86_64__) && defined(__OPTIMIZE__) && !defined(__clang__)
  asm("" : "+v"(value));
#endif
}

}  // namespace hearth::detail::host
