#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

template <int Bytes>
using Bits = Either<(Bytes < 4), Pack<unsigned char, Bytes>, Pack<unsigned, (Bytes + 3) / 4>>;

/// A thread moves one unit of `Bytes`, which `total` and `entry` count in.
template <int Bytes, class I>
struct Take {
  using Arguments = TakeArguments;
  using Unit = Bits<Bytes>;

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

/// Finds the winners of a Put in two launches, of which the first clears those that are in use.
template <bool Clears>
struct Claim {
  using Arguments = PutArguments;

  static void run(const Arguments& a) {
    const Index place = thread_in_grid<Index>();
    if (place >= a.count.value) return;
    long long* winner = a.winners + a.indices[place];
    if constexpr (Clears) {
      *winner = 0;
    } else {
      atomicMax(winner, place);
    }
  }
};

/// The inverse of Take.
template <int Bytes, class I>
struct Put {
  using Arguments = PutArguments;
  using Unit = Bits<Bytes>;

  static void run(const Arguments& a) {
    const I at = thread_in_grid<I>();
    if (at >= a.total) return;
    I outer = at;
    const I unit = peel(outer, a.entry);
    const I place = peel(outer, a.count);
    const Index chosen = a.indices[place];
    if (a.winners != nullptr && a.winners[chosen] != place) return;
    static_cast<Unit*>(a.target)[(outer * a.length + chosen) * a.entry.value + unit] =
        static_cast<const Unit*>(a.values)[at];
  }
};

}  // namespace hearth::detail::cuda
