#pragma once

#include "backend/cuda/kernels/common.cuh"
#include "backend/cuda/kernels/layer_arguments.hpp"

namespace hearth::detail::cuda {

/// Adds up the values of the threads that lie `Step` apart, into `totals[thread % Step * Count +
/// i]` in shared memory. The whole block must call it.
template <int Step, int Count>
void add_across_block(float (&values)[Count], float* totals) {
  constexpr int warps = block_size / warp_size;
  __shared__ float board[warps][Step * Count];
  const int lane = threadIdx.x % warp_size;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
#pragma unroll
    for (int distance = Step; distance < warp_size; distance *= 2) {
      values[i] += __shfl_xor_sync(~0U, values[i], distance);
    }
    if (lane < Step) board[threadIdx.x / warp_size][lane * Count + i] = values[i];
  }
  __syncthreads();
  if (threadIdx.x < Step * Count) {
    float total = 0;
#pragma unroll
    for (int warp = 0; warp < warps; ++warp) total += board[warp][threadIdx.x];
    totals[threadIdx.x] = total;
  }
  __syncthreads();
}

/// A block takes a tile of `Lanes` packs of channels, and its share of the rows.
template <class T, int Lanes>
class ChannelTile {
 public:
  using Values = Pack<T, channel_pack>;
  using Floats = Pack<float, channel_pack>;
  static constexpr int sum_count = 2 * channel_pack;

  explicit ChannelTile(const ChannelNormArguments& a)
      : a_(a),
        tile_(blockIdx.x % a.tiles),
        split_(blockIdx.x / a.tiles),
        first_((tile_ * Lanes + threadIdx.x % Lanes) * channel_pack) {}

  int first_channel() const { return first_; }
  bool is_idle() const { return first_ >= a_.channels; }

  Values load(const void* array, Index row) const {
    return Values::load(static_cast<const T*>(array) + row * a_.channels + first_);
  }
  void store(const Values& values, void* array, Index row) const {
    values.store(static_cast<T*>(array) + row * a_.channels + first_);
  }
  /// A bit for each channel. Each tile's bytes lie together.
  unsigned char& mask(Index row) const {
    return a_.mask[(tile_ * a_.rows + row) * Lanes + threadIdx.x % Lanes];
  }

  /// This thread's values of an array with one for each channel, which may be null.
  Floats own(const float* array, float otherwise = 0) const {
    Floats values;
#pragma unroll
    for (int i = 0; i < channel_pack; ++i) values[i] = array ? array[first_ + i] : otherwise;
    return values;
  }

  /// Calls `use(row, fetch(row))`, with several fetches in flight. A pass that goes `backwards`
  /// starts with what the kernel before it left in the cache.
  template <class Fetch, class Use>
  void sweep(bool backwards, Fetch fetch, Use use) const {
    constexpr int stride = block_size / Lanes;
    constexpr int chunk_rows = stride * channel_depth;
    const Index chunks = (a_.rows + chunk_rows - 1) / chunk_rows;
    for (Index chunk = split_; chunk < chunks; chunk += a_.splits.count) {
      const Index row = (backwards ? chunks - 1 - chunk : chunk) * chunk_rows + threadIdx.x / Lanes;
      decltype(fetch(row)) fetched[channel_depth];
#pragma unroll
      for (int i = 0; i < channel_depth; ++i) {
        if (row + i * stride < a_.rows) fetched[i] = fetch(row + i * stride);
      }
#pragma unroll
      for (int i = 0; i < channel_depth; ++i) {
        if (row + i * stride < a_.rows) use(row + i * stride, fetched[i]);
      }
    }
  }

  /// Adds up the two sums of each channel over all rows. One thread of the tile's last block then
  /// calls `finish(channel, first, second)`.
  template <class Finish>
  void total(float (&sums)[sum_count], Finish finish) const {
    constexpr int count = Lanes * sum_count;
    __shared__ float totals[count];
    add_across_block<Lanes>(sums, totals);
    if (a_.splits.count > 1) {
      float* partials = static_cast<float*>(a_.splits.partials) + tile_ * a_.splits.count * count;
      if (threadIdx.x < count) partials[split_ * count + threadIdx.x] = totals[threadIdx.x];
      if (!is_last_split(a_.splits, tile_)) return;
      float parts[4] = {};
#pragma unroll 8
      for (int at = threadIdx.x * 4; at < a_.splits.count * count; at += block_size * 4) {
        const auto part = Pack<float, 4>::load(partials + at);
#pragma unroll
        for (int i = 0; i < 4; ++i) parts[i] += part[i];
      }
      add_across_block<count / 4>(parts, totals);
    }
    const int channel = tile_ * Lanes * channel_pack + threadIdx.x;
    if (threadIdx.x >= Lanes * channel_pack || channel >= a_.channels) return;
    const float* pair =
        totals + threadIdx.x / channel_pack * sum_count + threadIdx.x % channel_pack;
    finish(channel, pair[0], pair[channel_pack]);
  }

 private:
  const ChannelNormArguments& a_;
  int tile_, split_, first_;
};

template <class T, int Lanes, int Work, bool Rectifies, bool Adds>
struct ChannelNormForward {
  using Arguments = ChannelNormArguments;
  using Tile = ChannelTile<T, Lanes>;
  using Values = typename Tile::Values;

  /// The median of three rows, so that one outlier cannot be it.
  static float origin_of(const Arguments& a, int channel) {
    const auto sample = [&](Index percent) {
      return float(static_cast<const T*>(a.x)[a.rows * percent / 101 * a.channels + channel]);
    };
    const float first = sample(17);
    const float second = sample(53);
    return fmaxf(fminf(first, second), fminf(fmaxf(first, second), sample(89)));
  }

  /// Sums deviations from a typical value, since plain squares would cancel.
  static void find_statistics(const Arguments& a, const Tile& tile) {
    float sums[Tile::sum_count] = {};
    if (!tile.is_idle()) {
      float origin[channel_pack];
#pragma unroll
      for (int i = 0; i < channel_pack; ++i) origin[i] = origin_of(a, tile.first_channel() + i);
      tile.sweep(
          true, [&](Index row) { return tile.load(a.x, row); },
          [&](Index, const Values& x) {
#pragma unroll
            for (int i = 0; i < channel_pack; ++i) {
              const float deviation = float(x[i]) - origin[i];
              sums[i] += deviation;
              sums[channel_pack + i] += deviation * deviation;
            }
          });
    }
    tile.total(sums, [&](int channel, float sum, float squares) {
      const auto count = float(a.rows);
      const float offset = sum / count;
      const float excess = squares / count - offset * offset;
      const float variance = excess < 0 ? 0 : excess;
      const float mean = origin_of(a, channel) + offset;
      a.statistics[channel] = mean;
      a.statistics[a.channels + channel] = 1 / sqrtf(variance + a.eps);
      if (channel == 0 && a.batches != nullptr) ++*a.batches;
      if (a.running_mean == nullptr) return;
      const auto blend = [&](float& running, float latest) {
        running = running * (1 - a.momentum) + latest * a.momentum;
      };
      blend(a.running_mean[channel], mean);
      blend(a.running_var[channel], variance * (count / (count - 1)));
    });
  }

  struct Operands {
    Values x, residual;
  };

  static void normalize(const Arguments& a, const Tile& tile) {
    const auto mean = tile.own(a.statistics);
    const auto weight = tile.own(a.weight, 1);
    const auto bias = tile.own(a.bias);
    auto scale = tile.own(a.statistics + a.channels);
#pragma unroll
    for (int i = 0; i < channel_pack; ++i) scale[i] *= weight[i];
    tile.sweep(
        false,
        [&](Index row) {
          return Operands{tile.load(a.x, row), Adds ? tile.load(a.residual, row) : Values{}};
        },
        [&](Index row, const Operands& in) {
          Values y;
          unsigned positive = 0;
#pragma unroll
          for (int i = 0; i < channel_pack; ++i) {
            float value = (float(in.x[i]) - mean[i]) * scale[i] + bias[i];
            if constexpr (Adds) value += float(in.residual[i]);
            positive |= value > 0 ? 1U << i : 0U;
            y[i] = T(Rectifies && value < 0 ? 0.0F : value);
          }
          tile.store(y, a.out, row);
          if constexpr (Rectifies) tile.mask(row) = positive;
        });
  }

  static void run(const Arguments& a) {
    const Tile tile(a);
    if constexpr ((Work & channel_sums) != 0) find_statistics(a, tile);
    if constexpr (Work == channel_sums + channel_result) __syncthreads();
    if constexpr ((Work & channel_result) != 0) {
      if (!tile.is_idle()) normalize(a, tile);
    }
  }
};

template <class T, int Lanes, int Work, bool Rectifies, bool Adds>
struct ChannelNormBackward {
  using Arguments = ChannelNormArguments;
  using Tile = ChannelTile<T, Lanes>;
  using Values = typename Tile::Values;

  struct Operands {
    Values x, dy;
    unsigned positive;

    T passed(int i) const { return !Rectifies || (positive >> i & 1U) != 0 ? dy[i] : T{}; }
  };

  static Operands fetch(const Arguments& a, const Tile& tile, Index row) {
    return {tile.load(a.x, row), tile.load(a.dy, row), Rectifies ? tile.mask(row) : 0U};
  }

  static void find_parameter_gradients(const Arguments& a, const Tile& tile) {
    float sums[Tile::sum_count] = {};
    if (!tile.is_idle()) {
      const auto mean = tile.own(a.statistics);
      tile.sweep(
          true, [&](Index row) { return fetch(a, tile, row); },
          [&](Index, const Operands& in) {
#pragma unroll
            for (int i = 0; i < channel_pack; ++i) {
              const auto gradient = float(in.passed(i));
              sums[i] += gradient;
              sums[channel_pack + i] += gradient * (float(in.x[i]) - mean[i]);
            }
          });
    }
    tile.total(sums, [&](int channel, float sum, float products) {
      a.dbias[channel] = sum;
      a.dweight[channel] = products * a.statistics[a.channels + channel];
    });
  }

  static void find_input_gradients(const Arguments& a, const Tile& tile) {
    const auto mean = tile.own(a.statistics);
    const auto inverse = tile.own(a.statistics + a.channels);
    auto scale = tile.own(a.weight, 1);
    auto shift = tile.own(a.dbias);
    auto tilt = tile.own(a.dweight);
    const float share = 1 / float(a.rows);
#pragma unroll
    for (int i = 0; i < channel_pack; ++i) {
      scale[i] *= inverse[i];
      shift[i] *= share;
      tilt[i] *= inverse[i] * share;
    }
    tile.sweep(
        false, [&](Index row) { return fetch(a, tile, row); },
        [&](Index row, const Operands& in) {
          Values dx;
          Values passed;
#pragma unroll
          for (int i = 0; i < channel_pack; ++i) {
            passed[i] = in.passed(i);
            const float deviation = float(in.x[i]) - mean[i];
            dx[i] = T((float(passed[i]) - shift[i] - deviation * tilt[i]) * scale[i]);
          }
          tile.store(dx, a.out, row);
          if constexpr (Adds) tile.store(passed, a.residual, row);
        });
  }

  static void run(const Arguments& a) {
    const Tile tile(a);
    if constexpr ((Work & channel_sums) != 0) find_parameter_gradients(a, tile);
    if constexpr (Work == channel_sums + channel_result) __syncthreads();
    if constexpr ((Work & channel_result) != 0) {
      if (!tile.is_idle()) find_input_gradients(a, tile);
    }
  }
};

}  // namespace hearth::detail::cuda
