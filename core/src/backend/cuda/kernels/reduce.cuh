#pragma once

#include "backend/cuda/kernels/reducers.cuh"

namespace hearth::detail::cuda {

/// Reduces the middle axis of [outer, length, inner]. A line is a row if `Rows`, for which `inner`
/// is 1, and otherwise `Width` neighbouring columns. A block works on a tile of lines, with `lanes`
/// threads to a line, and `splits.count` blocks share a tile.
template <class T, class Reducer, bool Rows, int Width>
struct Reduce {
  using Arguments = ReduceArguments;
  static_assert(sizeof(Reducer) <= max_reducer_bytes);
  static constexpr int results = Rows ? 1 : Width;
  static constexpr int loads_in_flight = sizeof(T) * Width < pack_bytes ? 8 : 4;

  /// Visits the next `loads_in_flight` packs. Past the end a load repeats the first, since a
  /// branch would keep the loads from being under way at once.
  template <bool MayEnd, class Visit>
  static void visit_some(const T* data, Index pitch, Index i, Index step, Index count,
                         Visit visit) {
    Pack<T, Width> packs[loads_in_flight];
#pragma unroll
    for (int j = 0; j < loads_in_flight; ++j) {
      const bool exists = !MayEnd || i + j * step < count;
      packs[j] = Pack<T, Width>::load(data + i * pitch + (exists ? j * step * pitch : 0));
    }
#pragma unroll
    for (int j = 0; j < loads_in_flight; ++j) {
      if (!MayEnd || i + j * step < count) visit(packs[j], i + j * step);
    }
  }

  /// Visits the packs `i`, `i + step` ... below `count`, which lie `pitch` elements apart.
  template <class Visit>
  static void walk(const T* data, Index pitch, Index i, Index step, Index count, Visit visit) {
    // The threads of a warp end at different times along a row, and a second loop would split them.
    if constexpr (!Rows) {
#pragma unroll 1
      for (; i + (loads_in_flight - 1) * step < count; i += loads_in_flight * step) {
        visit_some<false>(data, pitch, i, step, count, visit);
      }
    }
#pragma unroll 1
    for (; i < count; i += loads_in_flight * step)
      visit_some<true>(data, pitch, i, step, count, visit);
  }

  /// A row may start anywhere, so the elements before and after its aligned part go one by one.
  static void read_row(const T* row, Index length, Index first, Index step, Reducer& reducer) {
    const auto address = reinterpret_cast<unsigned long long>(row);
    const Index head = min(length, Index((0 - address) % (sizeof(T) * Width) / sizeof(T)));
    const Index packs = (length - head) / Width;
    reducer.prepare(row[min(first * Width, length - 1)]);
#pragma unroll 1
    for (Index i = first; i < head; i += step) reducer.add(row[i], i);
    walk(row + head, Width, first, step, packs, [&](const Pack<T, Width>& pack, Index i) {
#pragma unroll
      for (int j = 0; j < Width; ++j) reducer.add(pack[j], head + i * Width + j);
    });
#pragma unroll 1
    for (Index i = head + packs * Width + first; i < length; i += step) reducer.add(row[i], i);
  }

  static void read_line(const Arguments& a, Index result, Index first, Reducer* reducers) {
    const T* input = static_cast<const T*>(a.input);
    const Index step = Index(a.lanes) * a.splits.count;
    if constexpr (Rows) {
      read_row(input + result * a.length, a.length, first, step, reducers[0]);
    } else {
      const Index outer = a.outer == 1 ? 0 : result / a.inner;
      input += outer * (a.length - 1) * a.inner + result;
      const auto sample = Pack<T, Width>::load(input + min(first, a.length - 1) * a.inner);
#pragma unroll
      for (int j = 0; j < Width; ++j) reducers[j].prepare(sample[j]);
      walk(input, a.inner, first, step, a.length, [&](const Pack<T, Width>& pack, Index i) {
#pragma unroll
        for (int j = 0; j < Width; ++j) reducers[j].add(pack[j], i);
      });
    }
  }

  static void run(const Arguments& a) {
    // Neighbouring threads read neighbouring memory: along a row, or across columns.
    const int lines = block_size / a.lanes;
    const int lane = Rows ? threadIdx.x % a.lanes : threadIdx.x / lines;
    const int line = Rows ? threadIdx.x / a.lanes : threadIdx.x % lines;
    const int lane_step = Rows ? 1 : lines;
    const unsigned tiles = gridDim.x / a.splits.count;
    const unsigned tile = blockIdx.x % tiles;
    const unsigned split = blockIdx.x / tiles;
    const Index total = a.outer * a.inner;
    const Index result = (Index(tile) * lines + line) * results;
    const bool active = result < total;

    Reducer reducers[results];
#pragma unroll
    for (Reducer& reducer : reducers) reducer = Reducer::empty();
    if (active) read_line(a, result, Index(split) * a.lanes + lane, reducers);
#pragma unroll
    for (Reducer& reducer : reducers) {
      reducer.close();
      reducer = merge_lanes(reducer, a.lanes, lane_step);
    }

    if (a.splits.count > 1) {
      Reducer* partials = static_cast<Reducer*>(a.splits.partials) + result;
#pragma unroll
      for (int j = 0; j < results; ++j) {
        if (active && lane == 0) partials[split * total + j] = reducers[j];
      }
      if (!is_last_split(a.splits, tile)) return;
#pragma unroll
      for (int j = 0; j < results; ++j) {
        Reducer merged = Reducer::empty();
#pragma unroll 1
        for (int i = lane; active && i < a.splits.count; i += a.lanes) {
          merged.merge(partials[i * total + j]);
        }
        reducers[j] = merge_lanes(merged, a.lanes, lane_step);
      }
    }
#pragma unroll
    for (int j = 0; j < results; ++j) {
      if (active && lane == 0) reducers[j].store(a, result + j);
    }
  }
};

template <class T, class Out, bool Product, bool Mean, bool Rows, int Width>
using ReduceTotal = Reduce<T, Accumulate<T, Out, Product, Mean>, Rows, Width>;

template <class T, bool Largest, bool Rows, int Width>
using ReduceExtreme = Reduce<T, Extreme<T, Largest>, Rows, Width>;

template <class T, bool Rows, int Width>
using ReduceMoments = Reduce<T, Moments<T>, Rows, Width>;

}  // namespace hearth::detail::cuda
