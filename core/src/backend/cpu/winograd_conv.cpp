// 3x3 convolution of NHWC images with 4/9 of the products. A run of tiles is transformed,
// multiplied and transformed back while it is in the cache.

#include <algorithm>
#include <vector>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/cpu/winograd_tiles.hpp"

namespace hearth::detail::host {
namespace {

using namespace winograd;

/// Sums for `Rows` rows of `Blocks` blocks of channels, which stay in registers.
template <int Bytes, int Rows, int Blocks>
struct Sums {
  using S = Simd<float, Bytes>;
  static constexpr int vectors = Blocks * block / S::lanes;

  static Index place(Index vector, Index block_stride) {
    return vector * S::lanes / block * block_stride + vector * S::lanes % block;
  }

  /// Adds `left[row * RowStep] * right` to each row.
  template <Index RowStep>
  void add(const float* left, const float* right, Index block_stride) {
    typename S::Vector factors[vectors];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      factors[v] = S::at(right + place(v, block_stride));
      keep_in_register(factors[v]);
    }
#pragma GCC unroll 16
    for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) values[row][v] += left[row * RowStep] * factors[v];
    }
  }

  template <bool Accumulates>
  void store(float* target, Index block_stride) const {
#pragma GCC unroll 16
    for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        float* at = target + row * block + place(v, block_stride);
        S::at(at) = Accumulates ? S::at(at) + values[row][v] : values[row][v];
      }
    }
  }

  typename S::Vector values[Rows][vectors] = {};
};

/// Calls `body<Blocks>(channel)` on the widest panels that the registers hold.
template <int Bytes, class Body>
void each_panel(Index channels, Body body) {
  Index channel = 0;
  if constexpr (Bytes == 64) {
    for (; channel + 2 * block <= channels; channel += 2 * block)
      body.template operator()<2>(channel);
  }
  for (; channel < channels; channel += block) body.template operator()<1>(channel);
}

/// Of one block, so many that their sums fill most registers.
constexpr int tile_rows(int bytes) { return bytes == 64 ? 16 : bytes / 16 * 3; }
/// The same, for a number that divides a block.
constexpr int channel_rows(int bytes) { return bytes == 64 ? 16 : bytes / 8; }

/// About as many pixels as a run has, which are fetched while products keep the core busy.
class Lookahead {
 public:
  /// They start `skipped` pixels after the run does.
  Lookahead(const Images& images, Index batch, const Cursor& run, Index count, Index skipped)
      : data_(images.data),
        first_(images.offset(run.sample, run.row, 2 * run.column + skipped)),
        share_(ceil_div(4 * count * images.channels, points * block) * block),
        end_(images.offset(batch, 0, 0)) {}

  void fetch_share(Index point) const {
    const Index last = std::min(end_, first_ + (point + 1) * share_);
    for (Index at = first_ + point * share_; at < last; at += block)
      __builtin_prefetch(data_ + at, 0, 2);
  }

 private:
  const float* data_;
  Index first_, share_, end_;
};
using Lookaheads = std::array<Lookahead, 2>;

/// result = tiles * filters
template <int Bytes>
void multiply(const Matrices tiles, const Matrices filters, Index count, const Matrices result,
              const Lookaheads& next) {
  for (Index point = 0; point < points; ++point) {
    for (const Lookahead& pixels : next) pixels.fetch_share(point);
    each_panel<Bytes>(result.channels, [&]<int Blocks>(Index out) {
      constexpr int rows = tile_rows(Bytes) / Blocks;
      for (Index row = 0; row < count; row += rows) {
        Sums<Bytes, rows, Blocks> sums;
        const float* left = tiles.at(point, row, 0);
        const float* right = filters.at(point, 0, out);
        for (Index in = 0; in < tiles.channels; in += block, left += tiles.rows * block) {
#pragma GCC unroll 2
          for (Index k = 0; k < block; ++k, right += block) {
            sums.template add<block>(left + k, right, filters.rows * block);
          }
        }
        sums.template store<false>(result.at(point, row, out), result.rows * block);
      }
    });
  }
}

/// total += tiles' * gradients
template <int Bytes>
void accumulate(const Matrices tiles, const Matrices gradients, Index count, const Matrices total,
                const Lookaheads& next) {
  for (Index point = 0; point < points; ++point) {
    for (const Lookahead& pixels : next) pixels.fetch_share(point);
    each_panel<Bytes>(total.channels, [&]<int Blocks>(Index out) {
      constexpr int rows = channel_rows(Bytes) / Blocks;
      for (Index in = 0; in < tiles.channels; in += rows) {
        Sums<Bytes, rows, Blocks> sums;
        const float* left = tiles.at(point, 0, in);
        const float* right = gradients.at(point, 0, out);
#pragma GCC unroll 2
        for (Index k = 0; k < count; ++k) {
          sums.template add<1>(left + k * block, right + k * block, gradients.rows * block);
        }
        sums.template store<true>(total.at(point, in, out), total.rows * block);
      }
    });
  }
}

/// Matrices of zeros, one set for each thread.
class Workspace {
 public:
  Workspace(int parts, Index rows, Index channels)
      : form_{rows, channels}, buffer_(scratch<float>(parts * form_.size())) {
    // So that each starts in the cache of the thread that uses it.
    parallel(parts, [&](int part) { std::fill_n((*this)[part].data, form_.size(), 0.0F); });
  }

  Matrices operator[](int part) const {
    return {form_.rows, form_.channels, buffer_.data<float>() + part * form_.size()};
  }

 private:
  Matrices form_;
  Buffer buffer_;
};

/// Shares out the tiles of `output` among threads, in runs.
struct Runs {
  Runs(Index batch, const Images& output, Index in_channels)
      : tiles(batch * ceil_div(output.height, 2) * ceil_div(output.width, 2)),
        parts(threads_for(tiles * in_channels * output.channels)) {}

  /// Calls `body<Bytes>(part, first, count)`.
  template <class Body>
  void each(Body body) const {
    const Index runs = ceil_div(tiles, length);
    parallel(parts, [&](int part) {
      with_best_isa([&]<int Bytes>() {
        for (Index run = runs * part / parts; run < runs * (part + 1) / parts; ++run) {
          body.template operator()<Bytes>(part, run * length,
                                          std::min(length, tiles - run * length));
        }
      });
    });
  }

  /// A multiple of every `tile_rows`.
  static constexpr Index length = 48;

  Index tiles;
  int parts;
};

using Lanes = Simd<float, block * sizeof(float)>;

/// For the input's gradient, the channels change sides and the taps are reversed.
void transform_filters(const float* weight, bool reversed, const Matrices into) {
  const Index in_stride = 9 * (reversed ? into.channels : 1);
  const Index out_stride = 9 * (reversed ? 1 : into.rows);
  parallel_for(into.channels / block, into.rows * block * points, [&](Index begin, Index end) {
    with_best_isa([&]<int>() {
      for (Index out = begin * block; out < end * block; out += block) {
        for (Index in = 0; in < into.rows; ++in) {
          const float* taps = weight + in * in_stride + out * out_stride;
          transform<3, 4, Lanes::Vector>(
              [&](int i, int j, Lanes::Vector& tap) {
                const int number = reversed ? 8 - 3 * i - j : 3 * i + j;
                float gathered[block];
                for (int lane = 0; lane < block; ++lane)
                  gathered[lane] = taps[lane * out_stride + number];
                tap = Lanes::at(gathered);
              },
              filter_line,
              [&](int i, int j, const Lanes::Vector& u) {
                Lanes::at(into.at(4 * i + j, in, out)) = u;
              });
        }
      }
    });
  });
}

void store_filter_gradients(const Matrices from, float* dweight) {
  with_best_isa([&]<int>() {
    for (Index out = 0; out < from.channels; out += block) {
      for (Index in = 0; in < from.rows; ++in) {
        float* taps = dweight + (out * from.rows + in) * 9;
        transform<4, 3, Lanes::Vector>(
            [&](int i, int j, Lanes::Vector& du) { du = Lanes::at(from.at(4 * i + j, in, out)); },
            filter_gradient_line,
            [&](Index i, Index j, const Lanes::Vector& tap) {
              for (int lane = 0; lane < block; ++lane)
                taps[lane * from.rows * 9 + 3 * i + j] = tap[lane];
            });
      }
    }
  });
}

struct Correlation {
  Index batch;
  Images source, target;
  Window::Pair padding;
  const void* weight;
  const void* bias;
  bool reversed;
};

void correlate(const Correlation& task) {
  const Workspace filters(1, task.source.channels, task.target.channels);
  transform_filters(static_cast<const float*>(task.weight), task.reversed, filters[0]);
  const Runs runs(task.batch, task.target, task.source.channels);
  const Workspace tiles(runs.parts, Runs::length, task.source.channels);
  const Workspace results(runs.parts, Runs::length, task.target.channels);
  runs.each([&]<int Bytes>(int part, Index first, Index count) {
    const Cursor start(task.target, first);
    load_tiles<Bytes, 4>(task.source, task.padding, start, count, input_line, tiles[part]);
    multiply<Bytes>(
        tiles[part], filters[0], count, results[part],
        {Lookahead(task.source, task.batch, start, count, 4 * count + 3 * task.source.width),
         Lookahead(task.target, task.batch, start, count, 2 * task.target.width)});
    store_tiles<Bytes>(results[part], static_cast<const float*>(task.bias), start, count,
                       task.target);
  });
}

void find_parameter_gradients(const ConvBackwardCall& call, const Images& x, const Images& dy) {
  const Runs runs(call.shape.batch, dy, x.channels);
  const Workspace tiles(runs.parts, Runs::length, x.channels);
  const Workspace gradients(runs.parts, Runs::length, dy.channels);
  const Workspace totals(runs.parts, x.channels, dy.channels);
  std::vector<double> biases(runs.parts * dy.channels);
  runs.each([&]<int Bytes>(int part, Index first, Index count) {
    const Cursor start(dy, first);
    load_tiles<Bytes, 2>(dy, {0, 0}, start, count, output_gradient_line, gradients[part]);
    for (Index out = 0; call.dbias != nullptr && out < dy.channels; out += block) {
      constexpr Index point_of_sums = 5;
      Lanes::Vector sum{};
      for (Index row = 0; row < count; ++row)
        sum += Lanes::at(gradients[part].at(point_of_sums, row, out));
      for (int lane = 0; lane < block; ++lane) biases[part * dy.channels + out + lane] += sum[lane];
    }
    if (call.dweight == nullptr) return;
    load_tiles<Bytes, 4>(x, call.shape.window.padding, start, count, input_line, tiles[part]);
    accumulate<Bytes>(tiles[part], gradients[part], count, totals[part],
                      {Lookahead(x, call.shape.batch, start, count, 4 * count + 3 * x.width),
                       Lookahead(dy, call.shape.batch, start, count, 4 * count + 2 * dy.width)});
  });
  const Matrices total = totals[0];
  for (int part = 1; part < runs.parts; ++part) {
    std::transform(total.data, total.data + total.size(), totals[part].data, total.data,
                   std::plus());
    for (Index out = 0; out < dy.channels; ++out) biases[out] += biases[part * dy.channels + out];
  }
  if (call.dweight != nullptr) store_filter_gradients(total, static_cast<float*>(call.dweight));
  if (call.dbias != nullptr)
    std::copy_n(biases.begin(), dy.channels, static_cast<float*>(call.dbias));
}

Images images_of(const void* data, Window::Pair plane, Index channels) {
  return {static_cast<float*>(const_cast<void*>(data)), plane[0], plane[1], channels};
}

}  // namespace

bool suits_winograd(const ConvShape& shape) {
  // Past these, the transformed filters leave the cache, or cost more than the tiles save.
  constexpr Index most_channel_pairs = Index{128} * 128;
  constexpr Index least_pixels = 1024;
  constexpr Index least_side = 4;
  const Window& w = shape.window;
  return shape.dtype == float32 && shape.groups == 1 && w.kernel == Window::Pair{3, 3} &&
         w.stride == Window::Pair{1, 1} && w.dilation == Window::Pair{1, 1} &&
         shape.in_channels % block == 0 && shape.out_channels % block == 0 &&
         shape.in_channels * shape.out_channels <= most_channel_pairs &&
         std::min(w.output[0], w.output[1]) >= least_side &&
         shape.batch * w.output[0] * w.output[1] >= least_pixels;
}

void winograd_conv(const ConvCall& call) {
  const ConvShape& shape = call.shape;
  correlate({shape.batch, images_of(call.x, shape.window.input, shape.in_channels),
             images_of(call.y, shape.window.output, shape.out_channels), shape.window.padding,
             call.weight, call.bias, false});
}

void winograd_conv_backward(const ConvBackwardCall& call) {
  const ConvShape& shape = call.shape;
  const Window& w = shape.window;
  const Images dy = images_of(call.dy, w.output, shape.out_channels);
  if (call.dweight != nullptr || call.dbias != nullptr) {
    find_parameter_gradients(call, images_of(call.x, w.input, shape.in_channels), dy);
  }
  if (call.dx == nullptr) return;
  correlate({shape.batch,
             dy,
             images_of(call.dx, w.input, shape.in_channels),
             {2 - w.padding[0], 2 - w.padding[1]},
             call.weight,
             nullptr,
             true});
}

}  // namespace hearth::detail::host
