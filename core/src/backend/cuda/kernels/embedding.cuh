#pragma once

#include "backend/cuda/kernels/common.cuh"
#include "backend/cuda/kernels/layer_arguments.hpp"

namespace hearth::detail::cuda {

/// A thread copies one pack. The row of a bad index is 0.
template <class T, int Width>
struct Embed {
  using Arguments = EmbeddingArguments;
  using Values = Pack<T, Width>;

  static void run(const Arguments& a) {
    const auto at = thread_in_grid<Index>();
    if (at >= a.count * a.packs) return;
    const Index row = a.indices[at / a.packs];
    const Index pack = at % a.packs;
    static_cast<Values*>(a.rows)[at] =
        check_label(row, a.table_rows, a.fault, pack == 0, true)
            ? static_cast<const Values*>(a.table)[row * a.packs + pack]
            : Values{};
  }
};

/// The first of each run of equal indices adds up the run, so the order of the sum is fixed.
template <class T, int Width>
struct EmbedBackward {
  using Arguments = EmbeddingArguments;
  using Values = Pack<T, Width>;

  static Index end_of_run(const Arguments& a, Index first) {
    const auto is_in_run = [&](Index at) {
      return at < a.count && a.indices[at] == a.indices[first];
    };
    Index step = 1;
    while (is_in_run(first + step)) step *= 2;
    Index last = first + step / 2;
    for (step /= 4; step > 0; step /= 2) last += is_in_run(last + step) ? step : 0;
    return last + 1;
  }

  static void run(const Arguments& a) {
    const auto at = thread_in_grid<Index>();
    if (at >= a.count * a.packs) return;
    const Index first = at / a.packs;
    const Index pack = at % a.packs;
    const Index row = a.indices[first];
    if (row < 0 || row >= a.table_rows || row == a.padding) return;
    if (first > 0 && a.indices[first - 1] == row) return;

    const Index end = end_of_run(a, first);
    // A row may be used millions of times, so float32 is added up in float64.
    Either<sizeof(T) == 2, float, double> sums[Width] = {};
#pragma unroll 8
    for (Index use = first; use < end; ++use) {
      const Values gradient = static_cast<const Values*>(a.rows)[a.places[use] * a.packs + pack];
#pragma unroll
      for (int i = 0; i < Width; ++i) sums[i] += Compute<T>(gradient[i]);
    }
    Values total;
#pragma unroll
    for (int i = 0; i < Width; ++i) total[i] = T(Compute<T>(sums[i]));
    static_cast<Values*>(a.table)[row * a.packs + pack] = total;
  }
};

}  // namespace hearth::detail::cuda
