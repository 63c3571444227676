#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// Carries `Tile` rows of a, or columns of b, to shared memory, `Depth` steps of k at a time.
/// `AlongK` says that memory is contiguous along k.
template <class T, int Tile, int Depth, bool AlongK>
class Panel {
 public:
  /// The padding spreads a warp's stores, 8 steps of 4 lines, over all banks.
  using Shared = T[Depth][Tile + 4];

  Panel(const T* data, Index line_stride, Index step_stride, int lines)
      : line_(AlongK ? threadIdx.x / 8 % Tile : threadIdx.x % Tile),
        step_(AlongK ? threadIdx.x % 8 + threadIdx.x / (8 * Tile) * 8 : threadIdx.x / Tile),
        step_stride_(AlongK ? 1 : step_stride),
        // Lines past the end repeat the last one. Their results are dropped.
        next_(data + min(line_, lines - 1) * line_stride + step_ * step_stride_) {}

  /// Loads the next steps into registers, with zeros past the `left` that there are.
  void fetch(int left) {
    if (left >= Depth) {
#pragma unroll
      for (int i = 0; i < count; ++i) values_[i] = next_[i * gap * step_stride_];
    } else {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        values_[i] = step_ + i * gap < left ? next_[i * gap * step_stride_] : T(0);
      }
    }
    next_ += Depth * step_stride_;
  }

  void publish(Shared& shared) const {
#pragma unroll
    for (int i = 0; i < count; ++i) shared[step_ + i * gap][line_] = values_[i];
  }

 private:
  static constexpr int gap = block_size / Tile;
  static constexpr int count = Depth / gap;
  static_assert(gap >= 8);

  int line_, step_;
  Index step_stride_;
  const T* next_;
  T values_[count];
};

/// A product too small to fill the GPU with the usual large tiles. A block computes a tile of
/// `Tile` x `Tile`; its threads form teams that share out k, with 4 x 4 results to a thread.
/// Where there are few tiles, several blocks share out k too.
template <class T, int Tile, bool AAlongK, bool BAlongK>
struct SmallMatmul {
  using Arguments = MatmulArguments;
  using Four = Pack<T, 4>;
  static constexpr int depth = matmul_depth(Tile, sizeof(T));
  static constexpr int team_size = (Tile / 4) * (Tile / 4);
  static constexpr int teams = block_size / team_size;
  static constexpr int area = Tile * Tile;
  static constexpr int results = area / block_size;
  using PanelA = Panel<T, Tile, depth, AAlongK>;
  using PanelB = Panel<T, Tile, depth, BAlongK>;

  union alignas(Four) Shared {
    struct {
      typename PanelA::Shared a;
      typename PanelB::Shared b;
    } panels;
    T sums[teams * area];
  };

  static T* element(const MatrixArgument& matrix, int batch, int row, int column) {
    return static_cast<T*>(matrix.data) + batch * matrix.batch_stride + row * matrix.row_stride +
           column * matrix.column_stride;
  }

  /// Leaves each team's part of the tile, over `steps` of k, in `shared.sums`.
  static void multiply(PanelA panel_a, PanelB panel_b, int steps, Shared& shared) {
    const int team = threadIdx.x / team_size;
    const int row = threadIdx.x % team_size / (Tile / 4) * 4;
    const int column = threadIdx.x % (Tile / 4) * 4;

    Four sums[4] = {};
    panel_a.fetch(steps);
    panel_b.fetch(steps);
    for (int left = steps; left > 0; left -= depth) {
      panel_a.publish(shared.panels.a);
      panel_b.publish(shared.panels.b);
      __syncthreads();
      if (left > depth) {
        panel_a.fetch(left - depth);
        panel_b.fetch(left - depth);
      }
#pragma unroll
      for (int step = 0; step < depth; step += teams) {
        const Four from_a = Four::load(&shared.panels.a[step + team][row]);
        const Four from_b = Four::load(&shared.panels.b[step + team][column]);
#pragma unroll
        for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += from_a[i / 4] * from_b[i % 4];
      }
      __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < 4; ++i)
      sums[i].store(&shared.sums[team * area + (row + i) * Tile + column]);
    __syncthreads();
  }

  /// Adds this thread's elements of `count` tiles to `totals`.
  static void add_tiles(const T* tiles, int count, T (&totals)[results]) {
#pragma unroll 16
    for (int t = 0; t < count; ++t) {
#pragma unroll
      for (int i = 0; i < results; ++i) totals[i] += tiles[t * area + i * block_size + threadIdx.x];
    }
  }

  static void run(const Arguments& a) {
    __shared__ Shared shared;
    int split = blockIdx.x;
    const int tile = peel(split, a.tiles);
    int batch = tile;
    const int first_column = peel(batch, a.column_tiles) * Tile;
    const int first_row = peel(batch, a.row_tiles) * Tile;
    const int first_step = split * a.share;
    multiply(PanelA(element(a.a, batch, first_row, first_step), a.a.row_stride, a.a.column_stride,
                    a.m - first_row),
             PanelB(element(a.b, batch, first_step, first_column), a.b.column_stride,
                    a.b.row_stride, a.n - first_column),
             min(a.share, a.k - first_step), shared);
    T totals[results] = {};
    add_tiles(shared.sums, teams, totals);

    if (a.splits.count > 1) {
      T* partials = static_cast<T*>(a.splits.partials) + tile * a.splits.count * area;
#pragma unroll
      for (int i = 0; i < results; ++i) {
        partials[split * area + i * block_size + threadIdx.x] = totals[i];
        totals[i] = 0;
      }
      if (!is_last_split(a.splits, tile)) return;
      add_tiles(partials, a.splits.count, totals);
    }
#pragma unroll
    for (int i = 0; i < results; ++i) {
      const int row = first_row + (i * block_size + threadIdx.x) / Tile;
      const int column = first_column + threadIdx.x % Tile;
      if (row >= a.m || column >= a.n) continue;
      if (a.bias != nullptr) totals[i] += static_cast<const T*>(a.bias)[column];
      *element(a.c, batch, row, column) = totals[i];
    }
  }
};

}  // namespace hearth::detail::cuda
