#pragma once

// What goes with sorting. The sort itself is CUB's.

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

struct Ramp {
  using Arguments = RampArguments;

  static void run(const Arguments& a) {
    const Index i = thread_in_grid<Index>();
    if (i < a.count) a.out[i] = i % a.period * a.step;
  }
};

template <class Key, bool OrEqual>
struct Search {
  using Arguments = SearchArguments;

  static void run(const Arguments& a) {
    const Index i = thread_in_grid<Index>();
    if (i >= a.count) return;
    const Key query = static_cast<const Key*>(a.queries)[i];
    Index low = 0;
    Index high = a.length;
    while (low < high) {
      const Index middle = (low + high) / 2;
      const Key key = static_cast<const Key*>(a.keys)[middle];
      if (OrEqual ? key <= query : key < query) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    a.out[i] = low;
  }
};

/// A block adds up the first bins in its own memory, so that few bins are not fought over by all.
template <bool Weighted>
struct Tally {
  using Arguments = TallyArguments;
  using Sum = Either<Weighted, double, unsigned long long>;
  static constexpr int near_bins = 2048;

  static void run(const Arguments& a) {
    __shared__ Sum near[near_bins];
    Sum* totals = static_cast<Sum*>(a.totals);
    for (int bin = threadIdx.x; bin < near_bins; bin += block_size) near[bin] = 0;
    __syncthreads();
    for (Index i = thread_in_grid<Index>(); i < a.count; i += Index(gridDim.x) * block_size) {
      const Index bin = a.indices[i];
      if (bin < 0 || bin >= a.bins) continue;
      const Sum amount = Weighted ? Sum(a.weights[i]) : Sum(1);
      if (bin < near_bins) {
        atomicAdd(&near[bin], amount);
      } else {
        atomicAdd(&totals[bin], amount);
      }
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < near_bins; bin += block_size) {
      if (near[bin] != 0) atomicAdd(&totals[bin], near[bin]);
    }
  }
};

}  // namespace hearth::detail::cuda
