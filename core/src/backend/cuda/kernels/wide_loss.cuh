#pragma once

#include "backend/cuda/kernels/common.cuh"
#include "backend/cuda/kernels/layer_arguments.hpp"

namespace hearth::detail::cuda {

/// The hardware's exponential is far more exact than a 16-bit logit.
template <class T>
float exp_for(float x) {
  return sizeof(T) == 2 ? __expf(x) : expf(x);
}

/// Calls `use(first, pack, count)` on this thread's packs of a row, with several loads in flight.
template <class T, int Width, class Use>
void sweep_row(const T* row, Index length, Use use) {
  constexpr int depth = 4;
  constexpr int stride = block_size * Width;
  const Index whole = length / Width * Width;
  for (Index first = threadIdx.x * Width; first < whole; first += depth * stride) {
    Pack<T, Width> packs[depth];
#pragma unroll
    for (int i = 0; i < depth; ++i) {
      if (first + i * stride < whole) packs[i] = Pack<T, Width>::load(row + first + i * stride);
    }
#pragma unroll
    for (int i = 0; i < depth; ++i) {
      if (first + i * stride < whole) use(first + i * stride, packs[i], Width);
    }
  }
  const auto rest = int(length - whole);
  if (threadIdx.x == 0 && rest > 0) use(whole, Pack<T, Width>::load_some(row + whole, rest), rest);
}

/// A block reads one row, once.
template <class T, int Width>
struct WideLoss {
  using Arguments = WideLossArguments;

  /// The sum of exp(logit - largest). `largest` starts finite, so that a logit may be -inf.
  struct Terms {
    float largest = -3.402823466e38F;
    float sum = 0;

    void merge(const Terms& other) {
      const float top = fmaxf(largest, other.largest);
      sum = sum * exp_for<T>(largest - top) + other.sum * exp_for<T>(other.largest - top);
      largest = top;
    }
  };

  static void run(const Arguments& a) {
    const Index row = blockIdx.x;
    const T* logits = static_cast<const T*>(a.logits) + row * a.leading;
    Terms terms;
    sweep_row<T, Width>(logits, a.classes, [&](Index, const Pack<T, Width>& pack, int count) {
      float top = terms.largest;
#pragma unroll
      for (int i = 0; i < Width; ++i) top = i < count ? fmaxf(top, float(pack[i])) : top;
      terms = {top, terms.sum * exp_for<T>(terms.largest - top)};
#pragma unroll
      for (int i = 0; i < Width; ++i) terms.sum += i < count ? exp_for<T>(float(pack[i]) - top) : 0;
    });
    __shared__ float largest[block_size / warp_size], sums[block_size / warp_size];
    terms = merge_lanes(terms, warp_size);
    if (threadIdx.x % warp_size == 0) {
      largest[threadIdx.x / warp_size] = terms.largest;
      sums[threadIdx.x / warp_size] = terms.sum;
    }
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (int warp = 1; warp < block_size / warp_size; ++warp)
      terms.merge({largest[warp], sums[warp]});

    const Index label = a.labels[row];
    const bool counts = label != a.ignore_index && check_label(label, a.classes, a.fault, true);
    const float log_sum = logf(terms.sum);
    a.statistics[row] = terms.largest;
    a.statistics[a.rows + row] = log_sum;
    a.losses[row] = counts ? log_sum + (terms.largest - float(logits[label])) : 0;
  }
};

template <class T, int Width>
struct WideLossBackward {
  using Arguments = WideLossArguments;

  static void run(const Arguments& a) {
    const Index row = blockIdx.x;
    const Index label = a.labels[row];
    const bool counts = label != a.ignore_index && label >= 0 && label < a.classes;
    const float largest = a.statistics[row];
    const float log_sum = a.statistics[a.rows + row];
    const float scale = a.losses[row];
    T* dlogits = static_cast<T*>(a.dlogits) + row * a.leading;
    const auto differentiate = [&](Index first, Pack<T, Width> pack, int count) {
      const int hit = label >= first && label < first + Width ? int(label - first) : -1;
#pragma unroll
      for (int i = 0; i < Width; ++i) {
        const float probability = exp_for<T>(float(pack[i]) - largest - log_sum);
        pack[i] = T(counts ? (probability - (i == hit ? 1.0F : 0.0F)) * scale : 0.0F);
      }
      count == Width ? pack.store(dlogits + first) : pack.store_some(dlogits + first, count);
    };
    sweep_row<T, Width>(static_cast<const T*>(a.logits) + row * a.leading, a.classes,
                        differentiate);
  }
};

}  // namespace hearth::detail::cuda
