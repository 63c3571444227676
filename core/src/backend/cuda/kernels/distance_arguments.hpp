#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace hearth::detail::cuda {

/// A thread computes this many neighbouring columns of a tile of distances.
constexpr int columns_per_thread = 4;

/// The rows that a thread computes, where `across` threads lie side by side: 1, 2, 4, 8 or 16.
constexpr int rows_per_thread(int across) { return across == 16 ? 8 : across == 8 ? 4 : across; }
constexpr int rows_per_tile(int across) { return block_size / across * rows_per_thread(across); }

/// Longer sums are made in runs of this many features, which keeps their rounding errors small.
constexpr int feature_run = 1024;

/// The features of one cluster that a warp sums at a time.
constexpr int features_per_warp = 4 * warp_size;

struct RowPairArguments {
  const void* x;
  const void* y;
  Index rows, columns, features;
};

struct PairwiseArguments {
  RowPairArguments pairs;
  void* out;
  Index row_step, column_step;
  bool takes_root;
};

/// Part p has the rows from `p * part_rows`, and the totals from `p * columns * totals_width`.
struct NearestArguments {
  RowPairArguments pairs;
  int* labels;
  void* distances;
  const int* previous_labels;
  double* totals;
  Index totals_width, part_rows;
};

struct ShortlistArguments {
  const void* candidates;
  void* distances;
  Index* indices;
  Index rows, columns, count, first;
};

}  // namespace hearth::detail::cuda
