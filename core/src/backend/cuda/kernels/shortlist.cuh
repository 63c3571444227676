#pragma once

#include "backend/cuda/kernels/common.cuh"
#include "backend/cuda/kernels/distance_arguments.hpp"

namespace hearth::detail::cuda {

/// A warp takes a row, and each of its first lanes holds one entry of the list.
template <class T>
struct Shortlist {
  using Arguments = ShortlistArguments;
  static constexpr int loads_in_flight = 8;

  struct Entry {
    T distance;
    Index index;
  };

  /// Entries that are farther than `next` move one lane up.
  static void insert(Entry& mine, const Entry& next, int lane) {
    const Entry below{__shfl_up_sync(~0U, mine.distance, 1), __shfl_up_sync(~0U, mine.index, 1)};
    if (next.distance < mine.distance) {
      mine = lane > 0 && next.distance < below.distance ? below : next;
    }
  }

  static void run(const Arguments& a) {
    const Index row = thread_in_grid<Index>() / warp_size;
    if (row >= a.rows) return;
    const int lane = int(threadIdx.x) % warp_size;
    const T* candidates = static_cast<const T*>(a.candidates) + row * a.columns;
    T* distances = static_cast<T*>(a.distances) + row * a.count;
    Index* indices = a.indices + row * a.count;
    Entry mine = lane < a.count ? Entry{distances[lane], indices[lane]} : Entry{};
    for (Index begin = 0; begin < a.columns; begin += loads_in_flight * warp_size) {
      T values[loads_in_flight];
#pragma unroll
      for (int i = 0; i < loads_in_flight; ++i) {
        const Index column = begin + i * warp_size + lane;
        values[i] = column < a.columns ? candidates[column] : T(0);
      }
#pragma unroll
      for (int i = 0; i < loads_in_flight; ++i) {
        const Index group = begin + i * warp_size;
        const T farthest = __shfl_sync(~0U, mine.distance, int(a.count) - 1);
        unsigned nearer = __ballot_sync(~0U, group + lane < a.columns && values[i] < farthest);
        for (; nearer != 0; nearer &= nearer - 1) {
          const int source = __ffs(int(nearer)) - 1;
          insert(mine, {__shfl_sync(~0U, values[i], source), a.first + group + source}, lane);
        }
      }
    }
    if (lane < a.count) {
      distances[lane] = mine.distance;
      indices[lane] = mine.index;
    }
  }
};

}  // namespace hearth::detail::cuda
