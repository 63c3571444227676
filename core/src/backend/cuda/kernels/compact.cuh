#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// The part of the mask that this thread's warp takes. It is empty past the last run.
struct MaskRun {
  Index number, begin, end;
  int lane;

  explicit MaskRun(const CompactArguments& a)
      : number(thread_in_grid<Index>() / warp_size),
        begin(number * a.run),
        end(min(begin + a.run, a.size)),
        lane(threadIdx.x % warp_size) {}
};

/// Writes each run's count to `out`.
struct CountTrue {
  using Arguments = CompactArguments;

  static void run(const Arguments& a) {
    const MaskRun part(a);
    if (part.begin >= part.end) return;
    int count = 0;
#pragma unroll 8
    for (Index i = part.begin + part.lane; i < part.end; i += warp_size) count += a.mask[i];
    count = merge_lanes(Total<int>{count}, warp_size).value;
    if (part.lane == 0) static_cast<Index*>(a.out)[part.number] = count;
  }
};

template <class T, bool Positions>
struct Compact {
  using Arguments = CompactArguments;

  static void run(const Arguments& a) {
    const MaskRun part(a);
    if (part.begin >= part.end) return;
    T* out = static_cast<T*>(a.out) + a.offsets[part.number];
    for (Index first = part.begin; first < part.end; first += warp_size) {
      const Index i = first + part.lane;
      const bool kept = i < part.end && a.mask[i];
      const unsigned votes = __ballot_sync(~0U, kept);
      if (kept) {
        T& slot = out[__popc(votes & ((1U << part.lane) - 1))];
        if constexpr (Positions) {
          slot = i;
        } else {
          slot = static_cast<const T*>(a.source)[i];
        }
      }
      out += __popc(votes);
    }
  }
};

}  // namespace hearth::detail::cuda
