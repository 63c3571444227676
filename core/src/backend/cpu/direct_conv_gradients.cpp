// The gradients of a CHWN convolution's weights and bias. Each weight's is a dot product of rows of
// dy and x, which are contiguous across both pixels and samples.

#include <algorithm>
#include <vector>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

constexpr int tile_taps = 3;
/// Partial sums are kept a whole vector wide, and added across only at the end.
constexpr Index sum_bytes = 64;

/// Adds the dot product of each of `dy` with each of `x` to its vector of partial sums.
template <class T, int Bytes, int Channels>
void add_dot_products(const T* const (&dy)[Channels], const T* const (&x)[tile_taps], Index length,
                      T* partial, Index channel_step) {
  using S = Simd<T, Bytes>;
  constexpr Index tap_step = sum_bytes / sizeof(T);
  typename S::Vector sums[Channels][tile_taps] = {};
  Index i = 0;
  for (; i + S::lanes <= length; i += S::lanes) {
    typename S::Vector pixels[tile_taps];
    for (int t = 0; t < tile_taps; ++t) pixels[t] = S::at(x[t] + i);
#pragma GCC unroll 8
    for (int c = 0; c < Channels; ++c) {
      typename S::Vector gradient = S::at(dy[c] + i);
      keep_in_register(gradient);
      for (int t = 0; t < tile_taps; ++t) sums[c][t] += gradient * pixels[t];
    }
  }
#pragma GCC unroll 8
  for (int c = 0; c < Channels; ++c) {
    for (int t = 0; t < tile_taps; ++t)
      S::at(partial + c * channel_step + t * tap_step) += sums[c][t];
  }
  for (; i < length; ++i) {
    for (int c = 0; c < Channels; ++c) {
      for (int t = 0; t < tile_taps; ++t) {
        partial[c * channel_step + t * tap_step] += dy[c][i] * x[t][i];
      }
    }
  }
}

/// The most that the registers hold, among those that waste the least.
int channels_in_tile(Index channels) {
  static const bool has_32_registers = best_vector_bytes() == 64;
  int best = 3;
  for (const int size : {4, 6, 8}) {
    const bool fits = size <= 4 || has_32_registers;
    if (fits && round_up(channels, size) <= round_up(channels, best)) best = size;
  }
  return best;
}

template <class T>
class ParameterGradients {
 public:
  explicit ParameterGradients(const ConvBackwardCall& call)
      : call_(call),
        window_(call.shape.window),
        batch_(call.shape.batch),
        inputs_(call.shape.in_channels / call.shape.groups),
        outputs_(call.shape.out_channels / call.shape.groups),
        height_(window_.input[0] + 2 * window_.padding[0]),
        width_(window_.input[1] + 2 * window_.padding[1]),
        x_(static_cast<const T*>(call.x)),
        tile_channels_(channels_in_tile(outputs_)) {
    if (call.dweight == nullptr) return;
    if (window_.padding != Window::Pair{0, 0}) pad_input();
    for (Index c = 0; c < inputs_; ++c) {
      for (Index h = 0; h < window_.kernel[0]; ++h) {
        for (Index w = 0; w < window_.kernel[1]; ++w) {
          taps_.push_back(
              ((c * height_ + h * window_.dilation[0]) * width_ + w * window_.dilation[1]) *
              batch_);
        }
      }
    }
    tap_count_ = static_cast<Index>(taps_.size());
    // Tiles are always whole: spare places repeat the last tap or channel, and are never read.
    taps_.resize(round_up(tap_count_, tile_taps), taps_.back());
  }

  void run() const {
    const Index width = window_.output[1];
    const Index pixels = window_.output[0] * width;
    const Index work = pixels * batch_ * outputs_ * (tap_count_ + 1) / 4;
    const int parts = static_cast<int>(std::min<Index>(threads_for(work), pixels));
    const Index part_size = round_up(outputs_, tile_channels_) * channel_step();
    const Buffer buffer = scratch<T>(parts * part_size);
    std::vector<double> bias(parts * outputs_);
    for (Index group = 0; group < call_.shape.groups; ++group) {
      std::fill(bias.begin(), bias.end(), 0.0);
      parallel(parts, [&](int part) {
        T* partial = buffer.data<T>() + part * part_size;
        std::fill_n(partial, part_size, T(0));
        with_best_isa([&]<int Bytes>() {
          const Index end = pixels * (part + 1) / parts;
          for (Index pixel = pixels * part / parts; pixel < end;) {
            const Run run{pixel / width, pixel % width,
                          std::min(width - pixel % width, end - pixel)};
            pixel += run.count;
            double* sums = &bias[part * outputs_];
            if (tile_channels_ == 3) add_run<Bytes, 3>(group, run, partial, sums);
            if (tile_channels_ == 4) add_run<Bytes, 4>(group, run, partial, sums);
            if constexpr (Bytes == 64) {
              if (tile_channels_ == 6) add_run<Bytes, 6>(group, run, partial, sums);
              if (tile_channels_ == 8) add_run<Bytes, 8>(group, run, partial, sums);
            }
          }
        });
      });
      store(group, parts, buffer.data<T>(), part_size, bias);
    }
  }

 private:
  static constexpr Index lanes = sum_bytes / sizeof(T);

  /// Neighbouring pixels of the output.
  struct Run {
    Index row, column, count;
  };

  Index channel_step() const { return static_cast<Index>(taps_.size()) * lanes; }

  void pad_input() {
    const Index size = call_.shape.in_channels * height_ * width_ * batch_;
    const Index row = window_.input[1] * batch_;
    padded_ = scratch<T>(size);
    parallel_for(call_.shape.in_channels * height_, width_ * batch_, [&](Index begin, Index end) {
      for (Index line = begin; line < end; ++line) {
        T* to = padded_.data<T>() + line * width_ * batch_;
        std::fill_n(to, width_ * batch_, T(0));
        const Index h = line % height_ - window_.padding[0];
        if (h < 0 || h >= window_.input[0]) continue;
        std::copy_n(x_ + (line / height_ * window_.input[0] + h) * row, row,
                    to + window_.padding[1] * batch_);
      }
    });
    x_ = padded_.data<T>();
  }

  template <int Bytes, int Channels>
  void add_run(Index group, const Run& run, T* partial, double* bias) const {
    const Index run_size = run.count * batch_;
    const Index plane = window_.output[0] * window_.output[1] * batch_;
    const T* dy = static_cast<const T*>(call_.dy) + group * outputs_ * plane +
                  (run.row * window_.output[1] + run.column) * batch_;
    const Index input_row = group * inputs_ * height_ + run.row * window_.stride[0];
    const T* x = x_ + (input_row * width_ + run.column * window_.stride[1]) * batch_;
    // With a stride, only one pixel's samples are contiguous in both.
    const Index length = window_.stride[1] == 1 ? run_size : batch_;
    for (Index channel = 0; channel < outputs_; channel += Channels) {
      for (Index first = 0; first < run_size; first += length) {
        const T* gradients[Channels];
        for (int c = 0; c < Channels; ++c) {
          gradients[c] = dy + std::min(channel + c, outputs_ - 1) * plane + first;
        }
        for (Index tap = 0; tap < tap_count_; tap += tile_taps) {
          const T* pixels[tile_taps];
          for (int t = 0; t < tile_taps; ++t) {
            pixels[t] = x + taps_[tap + t] + first * window_.stride[1];
          }
          add_dot_products<T, Bytes>(gradients, pixels, length,
                                     partial + channel * channel_step() + tap * lanes,
                                     channel_step());
        }
      }
      if (call_.dbias == nullptr) continue;
      for (Index c = channel; c < std::min(channel + Channels, outputs_); ++c) {
        bias[c] += sum_of<Bytes>(dy + c * plane, run_size);
      }
    }
  }

  void store(Index group, int parts, const T* partial, Index part_size,
             const std::vector<double>& bias) const {
    for (Index c = 0; c < outputs_; ++c) {
      const Index channel = group * outputs_ + c;
      for (Index tap = 0; tap < tap_count_; ++tap) {
        double total = 0;
        for (int part = 0; part < parts; ++part) {
          total += sum_of<16>(partial + part * part_size + c * channel_step() + tap * lanes, lanes);
        }
        static_cast<T*>(call_.dweight)[channel * tap_count_ + tap] = static_cast<T>(total);
      }
      if (call_.dbias == nullptr) continue;
      double total = 0;
      for (int part = 0; part < parts; ++part) total += bias[part * outputs_ + c];
      static_cast<T*>(call_.dbias)[channel] = static_cast<T>(total);
    }
  }

  const ConvBackwardCall& call_;
  const Window& window_;
  Index batch_;
  Index inputs_, outputs_;  // Channels in each group.
  Index height_, width_;    // Of the padded input.
  const T* x_;
  Buffer padded_;
  int tile_channels_;
  std::vector<Index> taps_;  // Where each (channel, h, w) of a filter reads, from the first.
  Index tap_count_ = 0;
};

}  // namespace

void direct_conv_parameter_gradients(const ConvBackwardCall& call) {
  dispatch_among<float, double>("conv2d", call.shape.dtype,
                                [&]<class T>() { ParameterGradients<T>(call).run(); });
}

}  // namespace hearth::detail::host
