#pragma once

// Each total has one thread that adds to it, in the order of the rows. So there are no atomics, and
// every run gives the same bits.

#include "backend/cuda/kernels/distance.cuh"

namespace hearth::detail::cuda {

/// A job is one cluster's share of `features_per_warp` features, and one warp does it.
template <class T>
struct MemberSums {
  static constexpr int per_lane = features_per_warp / warp_size;
  static constexpr int rows_in_flight = 4;

  static Index slabs(const NearestArguments& a) {
    return (a.pairs.features + features_per_warp - 1) / features_per_warp;
  }
  static Index jobs(const NearestArguments& a) { return a.pairs.columns * slabs(a); }

  /// Adds the members among the rows from `begin` to `end`. The whole warp must call it.
  static void add(const NearestArguments& a, Index part, Index job, Index begin, Index end) {
    const int lane = int(threadIdx.x) % warp_size;
    const int cluster = int(job / slabs(a));
    const Index features = a.pairs.features;
    const Index first = job % slabs(a) * features_per_warp + lane;
    double center[per_lane];
#pragma unroll
    for (int i = 0; i < per_lane; ++i) {
      const Index f = first + i * warp_size;
      center[i] = f < features ? static_cast<const T*>(a.pairs.y)[cluster * features + f] : T(0);
    }
    double sums[per_lane] = {};
    Index members = 0;
    Index newcomers = 0;
    for (Index group = begin; group < end; group += warp_size) {
      const bool is_member = group + lane < end && a.labels[group + lane] == cluster;
      const unsigned found = __ballot_sync(~0U, is_member);
      if (found == 0) continue;
      const bool is_new = is_member && a.previous_labels[group + lane] != cluster;
      add_rows(static_cast<const T*>(a.pairs.x) + group * features, features, found, first, center,
               sums);
      members += __popc(found);
      newcomers += __popc(__ballot_sync(~0U, is_new));
    }
    if (members == 0) return;
    double* totals = a.totals + (part * a.pairs.columns + cluster) * a.totals_width;
#pragma unroll
    for (int i = 0; i < per_lane; ++i) {
      if (first + i * warp_size < features) totals[first + i * warp_size] += sums[i];
    }
    if (first == 0) {
      totals[features] += double(members);
      totals[features + 1] += double(newcomers);
    }
  }

  /// Adds the rows of `x` that the bits of `chosen` name.
  static void add_rows(const T* x, Index features, unsigned chosen, Index first,
                       const double (&center)[per_lane], double (&sums)[per_lane]) {
    while (chosen != 0) {
      const int count = __popc(chosen);
      T values[rows_in_flight][per_lane];
#pragma unroll
      for (int r = 0; r < rows_in_flight; ++r) {
        const Index row = __ffs(int(chosen)) - 1;
        chosen &= chosen - 1;
#pragma unroll
        for (int i = 0; i < per_lane; ++i) {
          const Index f = first + i * warp_size;
          values[r][i] = r < count && f < features ? x[row * features + f] : T(0);
        }
      }
#pragma unroll
      for (int r = 0; r < rows_in_flight; ++r) {
#pragma unroll
        for (int i = 0; i < per_lane; ++i) {
          if (r < count && first + i * warp_size < features) {
            sums[i] += double(values[r][i]) - center[i];
          }
        }
      }
    }
  }
};

/// A block takes one part, a tile of rows at a time. With `Adds` it sums each while it is cached.
template <class T, bool Manhattan, int Across, bool Long, bool Adds>
struct Nearest {
  using Arguments = NearestArguments;
  using Tile = DistanceTile<T, Manhattan, Across, Long>;

  static void run(const Arguments& a) {
    const Index begin = Index(blockIdx.x) * a.part_rows;
    const Index end = min(begin + a.part_rows, a.pairs.rows);
    for (Index first = begin; first < end; first += Tile::height) {
      label_rows(a, first);
      if constexpr (Adds) {
        __syncthreads();
        const Index jobs = MemberSums<T>::jobs(a);
        for (Index job = threadIdx.x / warp_size; job < jobs; job += block_size / warp_size) {
          MemberSums<T>::add(a, blockIdx.x, job, first, min(first + Tile::height, end));
        }
      }
    }
  }

  static void label_rows(const Arguments& a, Index first_row) {
    constexpr int none = -1;
    T least[Tile::down] = {};
    int label[Tile::down];
#pragma unroll
    for (int i = 0; i < Tile::down; ++i) label[i] = none;
    for (Index first = 0; first < a.pairs.columns; first += Tile::width) {
      const Tile tile = Tile::compute(a.pairs, first_row, first);
#pragma unroll
      for (int j = 0; j < columns_per_thread; ++j) {
        const Index column = first + Tile::left() + j;
#pragma unroll
        for (int i = 0; i < Tile::down; ++i) {
          if (column < a.pairs.columns && (label[i] == none || tile.sums[i][j] < least[i])) {
            least[i] = tile.sums[i][j];
            label[i] = int(column);
          }
        }
      }
    }
#pragma unroll
    for (int i = 0; i < Tile::down; ++i) {
#pragma unroll
      for (int distance = 1; distance < Across; distance *= 2) {
        const T other = __shfl_xor_sync(~0U, least[i], distance);
        const int other_label = __shfl_xor_sync(~0U, label[i], distance);
        const bool is_better = other < least[i] || (other == least[i] && other_label < label[i]);
        if (other_label != none && (label[i] == none || is_better)) {
          least[i] = other;
          label[i] = other_label;
        }
      }
      const Index row = first_row + Tile::top() + i;
      if (Tile::left() == 0 && row < a.pairs.rows) {
        a.labels[row] = label[i];
        static_cast<T*>(a.distances)[row] = least[i];
      }
    }
  }
};

/// Sums after `Nearest`, where the totals are too large for each of its blocks to have their own. A
/// warp does one job of one part.
template <class T>
struct ClusterTotals {
  using Arguments = NearestArguments;

  static void run(const Arguments& a) {
    const Index warp = thread_in_grid<Index>() / warp_size;
    const Index jobs = MemberSums<T>::jobs(a);
    const Index part = warp / jobs;
    const Index begin = part * a.part_rows;
    if (begin >= a.pairs.rows) return;
    MemberSums<T>::add(a, part, warp % jobs, begin, min(begin + a.part_rows, a.pairs.rows));
  }
};

}  // namespace hearth::detail::cuda
