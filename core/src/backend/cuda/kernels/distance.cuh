#pragma once

#include "backend/cuda/kernels/common.cuh"
#include "backend/cuda/kernels/distance_arguments.hpp"

namespace hearth::detail::cuda {

/// The distances of a block's rows from its columns, before any root. `Long` is for more features
/// than one run holds.
template <class T, bool Manhattan, int Across, bool Long>
struct DistanceTile {
  static constexpr int down = rows_per_thread(Across);
  static constexpr int height = rows_per_tile(Across);
  static constexpr int width = Across * columns_per_thread;
  static constexpr int depth = 64 / sizeof(T);
  /// Spreads a feature's stores over the banks, and keeps its loads aligned.
  static constexpr int padding = 4;

  T sums[down][columns_per_thread] = {};

  // Where this thread's part starts in the tile.
  static int top() { return int(threadIdx.x) / Across * down; }
  static int left() { return int(threadIdx.x) % Across * columns_per_thread; }

  /// Transposes `depth` features of `Count` rows. What lies outside the matrix is 0.
  template <int Count>
  static void stage(const void* matrix, Index rows, Index features, Index first_row,
                    Index first_feature, T (&to)[depth][Count + padding]) {
    constexpr int step = block_size / depth;
    constexpr int turns = (Count + step - 1) / step;
    const int f = int(threadIdx.x) % depth;
    const int start = int(threadIdx.x) / depth;
    T loaded[turns];
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const int i = start + turn * step;
      const bool inside = i < Count && first_row + i < rows && first_feature + f < features;
      const Index at = (first_row + i) * features + first_feature + f;
      loaded[turn] = inside ? static_cast<const T*>(matrix)[at] : T(0);
    }
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const int i = start + turn * step;
      if (i < Count) to[f][i] = loaded[turn];
    }
  }

  /// The whole block must call it.
  static DistanceTile compute(const RowPairArguments& a, Index first_row, Index first_column) {
    if constexpr (!Long) return over_features(a, first_row, first_column, 0, a.features);
    DistanceTile total;
    for (Index begin = 0; begin < a.features; begin += feature_run) {
      const DistanceTile part =
          over_features(a, first_row, first_column, begin, min(begin + feature_run, a.features));
#pragma unroll
      for (int i = 0; i < down; ++i) {
#pragma unroll
        for (int j = 0; j < columns_per_thread; ++j) total.sums[i][j] += part.sums[i][j];
      }
    }
    return total;
  }

  static DistanceTile over_features(const RowPairArguments& a, Index first_row, Index first_column,
                                    Index begin, Index end) {
    __shared__ __align__(32) T xs[depth][height + padding];
    __shared__ __align__(32) T ys[depth][width + padding];
    DistanceTile tile;
    for (Index first = begin; first < end; first += depth) {
      __syncthreads();
      stage<height>(a.x, a.rows, a.features, first_row, first, xs);
      stage<width>(a.y, a.columns, a.features, first_column, first, ys);
      __syncthreads();
      const int count = int(min(Index(depth), end - first));
#pragma unroll 4
      for (int f = 0; f < count; ++f) tile.add_feature(xs[f] + top(), ys[f] + left());
    }
    return tile;
  }

  void add_feature(const T* x, const T* y) {
    constexpr int together = down < 4 ? down : 4;
    const auto columns = Pack<T, columns_per_thread>::load(y);
#pragma unroll
    for (int group = 0; group < down; group += together) {
      const auto rows = Pack<T, together>::load(x + group);
#pragma unroll
      for (int i = 0; i < together; ++i) {
#pragma unroll
        for (int j = 0; j < columns_per_thread; ++j) {
          const T difference = rows[i] - columns[j];
          T& sum = sums[group + i][j];
          sum = Manhattan ? sum + fabs(difference) : fma(difference, difference, sum);
        }
      }
    }
  }
};

/// A block takes one tile.
template <class T, bool Manhattan, int Across, bool Long>
struct Pairwise {
  using Arguments = PairwiseArguments;
  using Tile = DistanceTile<T, Manhattan, Across, Long>;
  using Line = Pack<T, columns_per_thread>;

  static void run(const Arguments& a) {
    const Index tiles_across = (a.pairs.columns + Tile::width - 1) / Tile::width;
    const Index first_row = Index(blockIdx.x) / tiles_across * Tile::height;
    const Index first_column = Index(blockIdx.x) % tiles_across * Tile::width;
    const Tile tile = Tile::compute(a.pairs, first_row, first_column);
    const Index column = first_column + Tile::left();
#pragma unroll
    for (int i = 0; i < Tile::down; ++i) {
      const Index row = first_row + Tile::top() + i;
      if (row >= a.pairs.rows) continue;
      Line line;
#pragma unroll
      for (int j = 0; j < columns_per_thread; ++j) {
        line[j] = a.takes_root ? sqrt(tile.sums[i][j]) : tile.sums[i][j];
      }
      T* out = static_cast<T*>(a.out) + row * a.row_step + column * a.column_step;
      if (a.column_step == 1 && column + columns_per_thread <= a.pairs.columns &&
          reinterpret_cast<unsigned long long>(out) % sizeof(Line) == 0) {
        line.store(out);
        continue;
      }
#pragma unroll
      for (int j = 0; j < columns_per_thread; ++j) {
        if (column + j < a.pairs.columns) out[j * a.column_step] = line[j];
      }
    }
  }
};

}  // namespace hearth::detail::cuda
