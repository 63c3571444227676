#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// Large windows stay loops.
template <class Axis>
constexpr int pool_unroll = Axis::size <= 4 ? Axis::size : 1;

/// A thread scans one window.
template <class T, class I, class Down, class Across>
struct MaxPool {
  using Arguments = PoolArguments;

  static void run(const Arguments& a) {
    const I at = thread_in_grid<I>();
    if (at >= a.total) return;
    I outer = at;
    const I inner = peel(outer, a.inner);
    const I column = peel(outer, a.pooled_width);
    const I row = peel(outer, a.pooled_height);
    const I width = I(a.image_width.value);
    const I plane = outer * I(a.image_height.value) * width;

    T best = 0;
    I best_position = -1;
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
        const T value =
            static_cast<const T*>(a.image)[(plane + position) * I(a.inner.value) + inner];
        if (best_position < 0 || value > best || value != value) {
          best = value;
          best_position = position;
        }
      }
    }
    static_cast<T*>(a.pooled)[at] = best;
    if (a.positions != nullptr) a.positions[at] = int(best_position);
  }
};

/// A thread gathers one element's gradient from the windows over it, so none are added atomically.
template <class T, class I, class Down, class Across>
struct MaxPoolBackward {
  using Arguments = PoolArguments;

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

    T sum = 0;
#pragma unroll pool_unroll < Down>
    for (int i = 0; i < Down::size; ++i) {
      I row;
      if (!Down::window(h, i, rows, row)) continue;
#pragma unroll pool_unroll < Across>
      for (int j = 0; j < Across::size; ++j) {
        I column;
        if (!Across::window(w, j, columns, column)) continue;
        const I window = ((outer * rows + row) * columns + column) * I(a.inner.value) + inner;
        const T gradient = static_cast<const T*>(a.pooled)[window];
        sum += a.positions[window] == position ? gradient : T(0);
      }
    }
    static_cast<T*>(a.image)[at] = sum;
  }
};

}  // namespace hearth::detail::cuda
