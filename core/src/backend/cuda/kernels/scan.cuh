#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// `Lanes` threads, one or a warp, scan a chunk of a line. One thread goes strictly in order.
/// `out` may be the input.
template <class T, class Out, bool Product, int Lanes>
struct Scan {
  using Arguments = ScanArguments;
  // Integers wrap, so they are carried without a sign.
  using Carry = Either<ops::is_integer<T> || ops::is_bool<T>, unsigned long long,
                       Either<ops::is_complex<T>, ops::Complex<double>, double>>;

  static Carry identity() { return ops::convert<Carry>(Product ? 1 : 0); }
  static Carry combine(Carry a, Carry b) { return Product ? a * b : a + b; }

  static Carry carry_into(const Arguments& a, Index slab, Index chunk, Index column) {
    if (chunk > 0 && a.running != nullptr) {
      return static_cast<const Carry*>(a.running)[(slab * a.chunks + chunk - 1) * a.inner + column];
    }
    if (a.start == nullptr) return identity();
    return static_cast<const Carry*>(a.start)[slab * a.inner + column];
  }

  static void run(const Arguments& a) {
    const Index task = thread_in_grid<Index>() / Lanes;
    const int lane = threadIdx.x % Lanes;
    if (task >= a.outer * a.chunks * a.inner) return;
    const Index column = task % a.inner;
    const Index chunk = task / a.inner % a.chunks;
    const Index slab = task / a.inner / a.chunks;
    const T* input = static_cast<const T*>(a.input) + slab * a.length * a.inner + column;
    const Index out_offset = slab * a.out_length * a.inner + column;
    const Index end = min((chunk + 1) * a.chunk, a.length);

    Carry carry = carry_into(a, slab, chunk, column);
    for (Index row = chunk * a.chunk; row < end; row += Lanes * scan_depth) {
      const Index first = row + lane * scan_depth;
      Carry values[scan_depth];
#pragma unroll
      for (int k = 0; k < scan_depth; ++k) {
        values[k] =
            first + k < end ? ops::convert<Carry>(input[(first + k) * a.inner]) : identity();
      }
      Carry running = carry;
      if constexpr (Lanes > 1) {
        Carry total = values[0];
#pragma unroll
        for (int k = 1; k < scan_depth; ++k) total = combine(total, values[k]);
#pragma unroll
        for (int distance = 1; distance < Lanes; distance *= 2) {
          const Carry other = exchange(total, distance);
          if ((lane & distance) != 0) running = combine(running, other);
          total = combine(total, other);
        }
        carry = combine(carry, total);
      }
#pragma unroll
      for (int k = 0; k < scan_depth; ++k) {
        if (first + k >= end) continue;
        running = combine(running, values[k]);
        if (a.out == nullptr) continue;
        static_cast<Out*>(a.out)[out_offset + (first + k) * a.inner] = ops::convert<Out>(running);
      }
      if constexpr (Lanes == 1) carry = running;
    }
    if (a.ends != nullptr && lane == 0) static_cast<Carry*>(a.ends)[task] = carry;
  }
};

}  // namespace hearth::detail::cuda
