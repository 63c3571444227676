#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// Large windows stay loops.
template <class Axis>
constexpr int pool_unroll = Axis::size <= 4 ? Axis::size : 1;

/// A thread scans one window, for `Width` neighbours along the inner axis. Sizes count such packs.
template <class T, int Width, class I, class Down, class Across>
struct MaxPool {
  using Arguments = PoolArguments;
  using Values = Pack<T, Width>;
  using Positions = Pack<int, Width>;

  static void run(const Arguments& a) {
    const I at = thread_in_grid<I>();
    if (at >= a.total) return;
    I outer = at;
    const I inner = peel(outer, a.inner);
    const I column = peel(outer, a.pooled_width);
    const I row = peel(outer, a.pooled_height);
    const I width = I(a.image_width.value);
    const I plane = outer * I(a.image_height.value) * width;

    Values best{};
    Positions best_position{};
    bool is_first = true;
#pragma unroll pool_unroll < Down>
    for (int i = 0; i < Down::size; ++i) {
#pragma unroll pool_unroll < Across>
      for (int j = 0; j < Across::size; ++j) {
        I h, w;
        if (!Down::element(row, i, a.image_height.value, h) ||
            !Across::element(column, j, width, w)) {
          continue;
        }
        const I position = h * width + w;
        const Values values =
            static_cast<const Values*>(a.image)[(plane + position) * I(a.inner.value) + inner];
#pragma unroll
        for (int k = 0; k < Width; ++k) {
          const Compute<T> value = values[k];
          if (is_first || value > Compute<T>(best[k]) || value != value) {
            best[k] = values[k];
            best_position[k] = int(position);
          }
        }
        is_first = false;
      }
    }
    static_cast<Values*>(a.pooled)[at] = best;
    if (a.positions != nullptr) reinterpret_cast<Positions*>(a.positions)[at] = best_position;
  }
};

/// A thread gathers one element's gradient from the windows over it, so none are added atomically.
template <class T, int Width, class I, class Down, class Across>
struct MaxPoolBackward {
  using Arguments = PoolArguments;
  using Values = Pack<T, Width>;
  using Positions = Pack<int, Width>;

  static void run(const Arguments& a) {
    const I at = thread_in_grid<I>();
    if (at >= a.total) return;
    I outer = at;
    const I inner = peel(outer, a.inner);
    const I w = peel(outer, a.image_width);
    const I h = peel(outer, a.image_height);
    const I position = h * I(a.image_width.value) + w;
    const I rows = I(a.pooled_height.value);
    const I columns = I(a.pooled_width.value);

    Compute<T> sums[Width] = {};
#pragma unroll pool_unroll < Down>
    for (int i = 0; i < Down::size; ++i) {
      I row;
      if (!Down::window(h, i, rows, row)) continue;
#pragma unroll pool_unroll < Across>
      for (int j = 0; j < Across::size; ++j) {
        I column;
        if (!Across::window(w, j, columns, column)) continue;
        const I window = ((outer * rows + row) * columns + column) * I(a.inner.value) + inner;
        const Values gradient = static_cast<const Values*>(a.pooled)[window];
        const Positions winners = reinterpret_cast<const Positions*>(a.positions)[window];
#pragma unroll
        for (int k = 0; k < Width; ++k) {
          sums[k] += winners[k] == position ? Compute<T>(gradient[k]) : 0;
        }
      }
    }
    Values total;
#pragma unroll
    for (int k = 0; k < Width; ++k) total[k] = T(sums[k]);
    static_cast<Values*>(a.image)[at] = total;
  }
};

}  // namespace hearth::detail::cuda
