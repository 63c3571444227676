#pragma once

// Direct convolution of NCHW images with fewer than 2^31 elements. The layer is compiled in, with
// `In` and `Out` channels to a group; the batch and the image's size are arguments.

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// The forward pass or, if `Backward`, the gradient of x. A thread computes one pixel in `Tile`
/// channels, which divides their number.
template <class T, bool Backward, int In, int Out, int Tile, class Down, class Across>
struct ConvImage {
  using Arguments = ConvArguments;
  static constexpr int taps = Down::size * Across::size;
  static constexpr int sources = Backward ? Out : In;
  static constexpr int targets = Backward ? In : Out;
  static constexpr int source_pitch = Backward ? In * taps : taps;
  static constexpr int target_pitch = Backward ? taps : In * taps;
  static constexpr int source_unroll = taps <= 9 ? 4 : 1;
  static constexpr int row_unroll = taps <= 25 ? Down::size : 1;

  template <class Axis>
  static bool find_source(int target, int tap, int extent, int& found) {
    return Backward ? Axis::window(target, tap, extent, found)
                    : Axis::element(target, tap, extent, found);
  }

  static void run(const Arguments& a) {
    const Divisor& height = Backward ? a.x_height : a.y_height;
    const Divisor& width = Backward ? a.x_width : a.y_width;
    const int source_height = int(Backward ? a.y_height.value : a.x_height.value);
    const int source_width = int(Backward ? a.y_width.value : a.x_width.value);
    const int plane = int(height.value * width.value);

    const unsigned tiles = a.groups * (targets / Tile);
    const int channel = blockIdx.x % tiles * Tile;
    const int group = channel / targets;
    int sample = blockIdx.x / tiles * block_size + threadIdx.x;
    const int column = peel(sample, width);
    const int row = peel(sample, height);
    if (sample >= a.batch) return;

    const T* source = static_cast<const T*>(Backward ? a.y : a.x) +
                      (sample * a.groups + group) * sources * source_height * source_width;
    const T* weight = static_cast<const T*>(a.weight) + group * (Out * In * taps) +
                      channel % targets * target_pitch;
    T sums[Tile];
#pragma unroll
    for (int t = 0; t < Tile; ++t) {
      sums[t] = Backward || a.bias == nullptr ? T(0) : static_cast<const T*>(a.bias)[channel + t];
    }
#pragma unroll source_unroll
    for (int s = 0; s < sources; ++s) {
#pragma unroll row_unroll
      for (int i = 0; i < Down::size; ++i) {
        int h;
        const bool has_row = find_source<Down>(row, i, source_height, h);
#pragma unroll
        for (int j = 0; j < Across::size; ++j) {
          int w;
          const bool inside = find_source<Across>(column, j, source_width, w) && has_row;
          const T value = inside ? source[(s * source_height + h) * source_width + w] : T(0);
#pragma unroll
          for (int t = 0; t < Tile; ++t) {
            sums[t] += value * weight[s * source_pitch + t * target_pitch + i * Across::size + j];
          }
        }
      }
    }
    T* target = static_cast<T*>(Backward ? a.x : a.y) +
                (sample * a.groups * targets + channel) * plane + row * int(width.value) + column;
#pragma unroll
    for (int t = 0; t < Tile; ++t) target[t * plane] = sums[t];
  }
};

/// The gradients of the weights and, unless it is null, of the bias. A block sums, over its
/// share of the pixels, `Taps` taps of one input channel for `Tile` output channels.
template <class T, int In, int Out, int Tile, int Taps, class Down, class Across>
struct ConvWeights {
  using Arguments = ConvArguments;
  static constexpr int taps = Down::size * Across::size;
  static constexpr int tap_tiles = (taps + Taps - 1) / Taps;
  static constexpr int bias_slot = Taps;
  static constexpr int slots = Tile * (Taps + 1);
  static constexpr int warps = block_size / warp_size;
  static constexpr int slot_lanes = block_size / max_conv_sums;
  static_assert(slots <= max_conv_sums);

  struct Place {
    int out_channel, in_channel, first_tap;
  };

  static void accumulate(const Arguments& a, Place place, int split, T (&sums)[Tile][Taps + 1]) {
    const int height = int(a.x_height.value);
    const int width = int(a.x_width.value);
    const int plane = int(a.y_height.value * a.y_width.value);
    const int channel = place.out_channel / Out * In + place.in_channel;
#pragma unroll 2
    for (int pixel = split * block_size + threadIdx.x; pixel < a.batch * plane;
         pixel += a.splits.count * block_size) {
      int sample = pixel;
      const int column = peel(sample, a.y_width);
      const int row = peel(sample, a.y_height);
      const T* x = static_cast<const T*>(a.x) + (sample * a.groups * In + channel) * height * width;
      const T* dy = static_cast<const T*>(a.y) + pixel +
                    (sample * (a.groups * Out - 1) + place.out_channel) * plane;
      T gradients[Tile];
#pragma unroll
      for (int t = 0; t < Tile; ++t) {
        gradients[t] = dy[t * plane];
        sums[t][bias_slot] += gradients[t];
      }
#pragma unroll
      for (int k = 0; k < Taps; ++k) {
        const int tap = place.first_tap + k;
        int h, w;
        const bool has_row = Down::element(row, tap / Across::size, height, h);
        const bool inside = Across::element(column, tap % Across::size, width, w) && has_row;
        const T value = inside ? x[h * width + w] : T(0);
#pragma unroll
        for (int t = 0; t < Tile; ++t) sums[t][k] += gradients[t] * value;
      }
    }
  }

  /// Adds `count` lists of `slots` values. Thread i gets the sum of slot i / slot_lanes.
  static T add_lists(const T* lists, int count) {
    const int slot = threadIdx.x / slot_lanes;
    Total<T> total{0};
    if (slot < slots) {
#pragma unroll 8
      for (int i = threadIdx.x % slot_lanes; i < count; i += slot_lanes) {
        total.value += lists[i * slots + slot];
      }
    }
    return merge_lanes(total, slot_lanes).value;
  }

  static void run(const Arguments& a) {
    const unsigned tiles = gridDim.x / a.splits.count;
    const int tile = blockIdx.x % tiles;
    const int split = blockIdx.x / tiles;
    const Place place{tile / (tap_tiles * In) * Tile, tile / tap_tiles % In,
                      tile % tap_tiles * Taps};
    T sums[Tile][Taps + 1] = {};
    accumulate(a, place, split, sums);

    __shared__ T warp_sums[warps * slots];
#pragma unroll
    for (int i = 0; i < slots; ++i) {
      const T sum = merge_lanes(Total<T>{sums[i / (Taps + 1)][i % (Taps + 1)]}, warp_size).value;
      if (threadIdx.x % warp_size == 0) warp_sums[threadIdx.x / warp_size * slots + i] = sum;
    }
    __syncthreads();
    T total = add_lists(warp_sums, warps);

    const int slot = threadIdx.x / slot_lanes;
    const bool writes = slot < slots && threadIdx.x % slot_lanes == 0;
    if (a.splits.count > 1) {
      T* partials = static_cast<T*>(a.splits.partials) + tile * a.splits.count * slots;
      if (writes) partials[split * slots + slot] = total;
      if (!is_last_split(a.splits, tile)) return;
      total = add_lists(partials, a.splits.count);
    }
    if (!writes) return;
    const int out_channel = place.out_channel + slot / (Taps + 1);
    const int k = slot % (Taps + 1);
    if (k == bias_slot) {
      const bool first = place.in_channel == 0 && place.first_tap == 0;
      if (a.bias != nullptr && first) static_cast<T*>(a.bias)[out_channel] = total;
    } else if (const int tap = place.first_tap + k; tap < taps) {
      static_cast<T*>(a.weight)[(out_channel * In + place.in_channel) * taps + tap] = total;
    }
  }
};

}  // namespace hearth::detail::cuda
