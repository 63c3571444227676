#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// A thread moves one unit of `Bytes`, which `total` and `entry` count in.
template <int Bytes, class I>
struct Take {
  using Arguments = TakeArguments;
  using Unit = Either<(Bytes < 4), Pack<unsigned char, Bytes>, Pack<unsigned, (Bytes + 3) / 4>>;

  static void run(const Arguments& a) {
    const I at = thread_in_grid<I>();
    if (at >= a.total) return;
    I outer = at;
    const I unit = peel(outer, a.entry);
    const Index chosen = a.indices[peel(outer, a.count)];
    static_cast<Unit*>(a.out)[at] =
        static_cast<const Unit*>(a.source)[(outer * a.length + chosen) * a.entry.value + unit];
  }
};

}  // namespace hearth::detail::cuda
