// Convolution of CHWN images. A vector holds one pixel of many samples, so it is full however few
// channels there are, and stride, padding and dilation only change which pixels are read.

#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/streaming.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/cpu/window_taps.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

/// Six channels by two vectors, with their operands, fill 16 registers. AVX-512 has room for four.
constexpr int max_channels = 6;

/// One product of a target pixel: where its source pixel and its packed weights lie.
struct Term {
  Index source, weights;
};

template <class T>
struct Tile {
  const T* source;
  const T* weights;
  const T* bias;
  std::span<const Term> terms;
  T* target;
  Index target_plane;
  Index batch;
};

template <class T, int Bytes, int Vectors, int Channels = max_channels>
void compute_tile(const Tile<T>& tile, Index channels) {
  if constexpr (Channels > 1) {
    if (channels < Channels) return compute_tile<T, Bytes, Vectors, Channels - 1>(tile, channels);
  }
  using S = Simd<T, Bytes>;
  constexpr Index samples = Index{Vectors} * S::lanes;
  for (Index next = 0; next < tile.batch; next += samples) {
    const Index first = std::min(next, tile.batch - samples);  // The last run overlaps.
    typename S::Vector sums[Channels][Vectors] = {};
    for (const Term& term : tile.terms) {
      typename S::Vector pixels[Vectors];
      for (int v = 0; v < Vectors; ++v) {
        pixels[v] = S::at(tile.source + first + term.source + v * S::lanes);
      }
#pragma GCC unroll 8
      for (int c = 0; c < Channels; ++c) {
        for (int v = 0; v < Vectors; ++v) sums[c][v] += tile.weights[term.weights + c] * pixels[v];
      }
    }
#pragma GCC unroll 8
    for (int c = 0; c < Channels; ++c) {
      fetch_ahead<samples>(tile.target + c * tile.target_plane + first);
      for (int v = 0; v < Vectors; ++v) {
        S::at(tile.target + c * tile.target_plane + first + v * S::lanes) =
            sums[c][v] + tile.bias[c];
      }
    }
  }
}

/// The forward pass, or with the two sides swapped, the gradient of the input.
template <class T>
class Correlation {
 public:
  Correlation(const ConvShape& shape, Direction direction, const T* weight, const T* bias)
      : shape_(shape),
        forward_(direction == Direction::to_output),
        rows_(axis_taps(shape.window, 0, direction)),
        columns_(axis_taps(shape.window, 1, direction)),
        source_size_(forward_ ? shape.window.input : shape.window.output),
        target_size_(forward_ ? shape.window.output : shape.window.input),
        sources_((forward_ ? shape.in_channels : shape.out_channels) / shape.groups),
        targets_((forward_ ? shape.out_channels : shape.in_channels) / shape.groups),
        taps_(shape.window.kernel[0] * shape.window.kernel[1]),
        bias_(shape.groups * targets_),
        weights_(shape.groups * taps_ * sources_ * targets_) {
    if (bias != nullptr) std::copy_n(bias, bias_.size(), bias_.begin());
    pack(weight);
  }

  void run(const T* source, T* target) const {
    const Index pixels = shape_.groups * target_size_[0] * target_size_[1];
    const Index cost = shape_.batch * taps_ * sources_ * targets_ / 4;
    parallel_for(pixels, cost, [&](Index begin, Index end) {
      if constexpr (ops::is_same<T, float>) {
        const auto run = [&]<int Bytes>() {
          if constexpr (Bytes == 64) {
            if (suits_wide_tiles()) return run_pixels<Bytes, 4>(source, target, begin, end);
          }
          run_pixels<Bytes, 2>(source, target, begin, end);
        };
        if (shape_.batch >= 8) return with_best_isa(run, shape_.batch * Index{sizeof(T)} / 2);
      }
      run_pixels<sizeof(T), 1>(source, target, begin, end);
    });
  }

 private:
  /// Whether runs of 64 samples overlap no more than those of 32.
  bool suits_wide_tiles() const {
    return shape_.batch >= 64 && round_up(shape_.batch, 32) % 64 == 0;
  }

  /// To [group, tap, source channel, target channel].
  void pack(const T* weight) {
    T* next = weights_.data();
    for (Index group = 0; group < shape_.groups; ++group) {
      const T* own = weight + group * sources_ * targets_ * taps_;
      for (Index tap = 0; tap < taps_; ++tap) {
        for (Index s = 0; s < sources_; ++s) {
          for (Index t = 0; t < targets_; ++t) {
            *next++ = own[(forward_ ? t * sources_ + s : s * targets_ + t) * taps_ + tap];
          }
        }
      }
    }
  }

  /// Sources count from the first one, so pixels with the same taps share the list.
  [[gnu::noinline]] void list_terms(const AxisTaps::Run& row, const AxisTaps::Run& column,
                                    std::vector<Term>& terms) const {
    terms.resize(sources_ * row.count * column.count);
    Term* next = terms.data();
    for (Index r = 0; r < row.count; ++r) {
      for (Index c = 0; c < column.count; ++c) {
        const Index pixel = r * rows_.source_step * source_size_[1] + c * columns_.source_step;
        const Index tap = (row.first_tap + r * rows_.tap_step) * shape_.window.kernel[1] +
                          column.first_tap + c * columns_.tap_step;
        for (Index s = 0; s < sources_; ++s) {
          *next++ = {(s * source_size_[0] * source_size_[1] + pixel) * shape_.batch,
                     (tap * sources_ + s) * targets_};
        }
      }
    }
  }

  template <int Bytes, int Vectors>
  void run_pixels(const T* source, T* target, Index begin, Index end) const {
    const Index batch = shape_.batch;
    const Index source_plane = source_size_[0] * source_size_[1] * batch;
    const Index target_plane = target_size_[0] * target_size_[1] * batch;
    const Index block = ceil_div(targets_, ceil_div(targets_, max_channels));
    std::vector<Term> terms;
    AxisTaps::Run listed_row;
    AxisTaps::Run listed_column;
    const Index width = target_size_[1];
    for (Index line = begin / width; line * width < end; ++line) {
      const Index group = line / target_size_[0];
      const Index h = line % target_size_[0];
      const AxisTaps::Run& row = rows_.runs[h];
      const Index last = std::min(width, end - line * width);
      for (Index w = std::max<Index>(begin - line * width, 0); w < last; ++w) {
        const AxisTaps::Run& column = columns_.runs[w];
        if (!row.has_taps_of(listed_row) || !column.has_taps_of(listed_column)) {
          list_terms(listed_row = row, listed_column = column, terms);
        }
        const T* first = source + group * sources_ * source_plane +
                         (row.first_source * source_size_[1] + column.first_source) * batch;
        for (Index t = 0; t < targets_; t += block) {
          const Index channel = group * targets_ + t;
          compute_tile<T, Bytes, Vectors>(
              {first, &weights_[group * taps_ * sources_ * targets_ + t], &bias_[channel], terms,
               target + channel * target_plane + (h * target_size_[1] + w) * batch, target_plane,
               batch},
              std::min(block, targets_ - t));
        }
      }
    }
  }

  const ConvShape& shape_;
  bool forward_;
  AxisTaps rows_, columns_;
  Window::Pair source_size_, target_size_;
  Index sources_, targets_;  // Channels in each group.
  Index taps_;
  std::vector<T> bias_, weights_;
};

void correlate(const ConvShape& shape, Direction direction, const void* source, const void* weight,
               const void* bias, void* target) {
  dispatch_among<float, double>("conv2d", shape.dtype, [&]<class T>() {
    Correlation<T>(shape, direction, static_cast<const T*>(weight), static_cast<const T*>(bias))
        .run(static_cast<const T*>(source), static_cast<T*>(target));
  });
}

}  // namespace

void direct_conv(const ConvCall& call) {
  correlate(call.shape, Direction::to_output, call.x, call.weight, call.bias, call.y);
}

void direct_conv_backward(const ConvBackwardCall& call) {
  if (call.dweight != nullptr || call.dbias != nullptr) direct_conv_parameter_gradients(call);
  if (call.dx != nullptr) {
    correlate(call.shape, Direction::to_input, call.dy, call.weight, nullptr, call.dx);
  }
}

}  // namespace hearth::detail::host
