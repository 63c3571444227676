#include <algorithm>
#include <cmath>
#include <vector>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/streaming.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/layer_kernels.hpp"
#include "base/shapes.hpp"
#include "base/timeline.hpp"

namespace hearth::detail::host {
namespace {

/// Works on spans of whole rows, so that the inner loops are long even with few channels.
class Spans {
 public:
  explicit Spans(const ChannelNorm& norm)
      : channels_(norm.channels),
        size_(norm.rows * norm.channels),
        length_(norm.channels * ceil_div(least_length, norm.channels)) {}

  /// `value(channel)` for each place in a span.
  template <class Value>
  std::vector<float> spread(Value value) const {
    std::vector<float> values(length_);
    for (Index i = 0; i < length_; ++i) {
      values[i] = i < channels_ ? static_cast<float>(value(i)) : values[i - channels_];
    }
    return values;
  }

  /// Calls `body(start, length)` on each span.
  template <class Body>
  void each(Body body) const {
    parallel_for(ceil_div(size_, length_), 4 * length_, [&](Index first, Index end) {
      with_best_isa([&]<int>() {
        for (Index start = first * length_; start < end * length_; start += length_) {
          body(start, std::min(length_, size_ - start));
        }
      });
    });
  }

  /// [2, channels] totals of what `add(start, length, first, second)` adds for each span. They do
  /// not depend on the number of threads.
  template <class Add>
  std::vector<double> totals(Add add) const {
    const Index run = spans_summed_as_floats * length_;
    const Index runs = ceil_div(size_, run);
    const Buffer sums = scratch<double>(runs * 2 * channels_);
    parallel_for(runs, 4 * run, [&](Index first, Index end) {
      const Buffer spans = scratch<float>(2 * length_);
      float* own = spans.data<float>();
      with_best_isa([&]<int>() {
        for (Index number = first; number < end; ++number) {
          std::fill_n(own, 2 * length_, 0.0F);
          const Index last = std::min(size_, (number + 1) * run);
          for (Index start = number * run; start < last; start += length_) {
            add(start, std::min(length_, last - start), own, own + length_);
          }
          double* folded = sums.data<double>() + number * 2 * channels_;
          fold(own, length_, channels_, folded);
          fold(own + length_, length_, channels_, folded + channels_);
        }
      });
    });
    std::vector<double> all(2 * channels_);
    fold(sums.data<double>(), runs * 2 * channels_, 2 * channels_, all.data());
    return all;
  }

 private:
  /// Adds up the rows, `width` long, that `count` values make.
  template <class T>
  static void fold(const T* values, Index count, Index width, double* totals) {
    std::fill_n(totals, width, 0.0);
    for (Index at = 0; at < count; at += width) {
      for (Index i = 0; i < width; ++i) totals[i] += values[at + i];
    }
  }

  static constexpr Index least_length = 256;
  static constexpr Index spans_summed_as_floats = 64;

  Index channels_, size_, length_;
};

double weight_of(const ChannelNorm& norm, Index channel) {
  return norm.weight != nullptr ? norm.weight[channel] : 1;
}

/// The median of three rows, so that one outlier cannot be it.
float origin_of(const ChannelNorm& norm, Index channel) {
  const auto sample = [&](Index percent) {
    return static_cast<const float*>(norm.x)[norm.rows * percent / 101 * norm.channels + channel];
  };
  const float first = sample(17);
  const float second = sample(53);
  return std::max(std::min(first, second), std::min(std::max(first, second), sample(89)));
}

/// Sums deviations from a typical value, since plain squares would cancel.
void find_statistics(const ChannelNormCall& call, const Spans& spans) {
  const ChannelNorm& norm = call.norm;
  const auto* x = static_cast<const float*>(norm.x);
  const std::vector<float> origins =
      spans.spread([&](Index channel) { return origin_of(norm, channel); });
  const std::vector<double> totals = spans.totals(
      [x, origin = origins.data()](Index start, Index length, float* sums, float* squares) {
        const auto element = [=](Index i) {
          const float deviation = x[start + i] - origin[i];
          sums[i] += deviation;
          squares[i] += deviation * deviation;
        };
        for_each_fetching(length, element, x + start);
      });
  const auto count = static_cast<double>(norm.rows);
  const auto blend = [&](float& running, double latest) {
    running = static_cast<float>(running * (1 - call.momentum) + latest * call.momentum);
  };
  for (Index channel = 0; channel < norm.channels; ++channel) {
    const double offset = totals[channel] / count;
    const double variance =
        std::max(totals[norm.channels + channel] / count - offset * offset, 0.0);
    norm.statistics[channel] = static_cast<float>(origins[channel] + offset);
    norm.statistics[norm.channels + channel] =
        static_cast<float>(1 / std::sqrt(variance + call.eps));
    if (call.running_mean == nullptr) continue;
    blend(call.running_mean[channel], origins[channel] + offset);
    blend(call.running_var[channel], variance * count / (count - 1));
  }
  if (call.batches != nullptr) ++*call.batches;
}

template <bool Rectifies, bool Adds>
void normalize(const ChannelNormCall& call, const Spans& spans) {
  const ChannelNorm& norm = call.norm;
  const auto means = spans.spread([&](Index c) { return norm.statistics[c]; });
  const auto scales = spans.spread(
      [&](Index c) { return norm.statistics[norm.channels + c] * weight_of(norm, c); });
  const auto biases =
      spans.spread([&](Index c) { return call.bias != nullptr ? call.bias[c] : 0; });
  spans.each([&](Index start, Index length) {
    const auto* x = static_cast<const float*>(norm.x);
    const auto* residual = static_cast<const float*>(call.residual);
    auto* y = static_cast<float*>(call.y);
    std::uint8_t* mask = norm.mask;
    const float* mean = means.data();
    const float* scale = scales.data();
    const float* bias = biases.data();
    const auto element = [=](Index i) {
      float value = (x[start + i] - mean[i]) * scale[i] + bias[i];
      if constexpr (Adds) value += residual[start + i];
      if constexpr (Rectifies) mask[start + i] = value > 0 ? 1 : 0;
      y[start + i] = Rectifies && value < 0 ? 0 : value;
    };
    for_each_fetching(length, element, x + start, y + start, (Adds ? residual : x) + start);
  });
}

template <bool Rectifies>
float passed(const float* dy, const std::uint8_t* mask, Index at) {
  const float gradient = dy[at];
  return !Rectifies || mask[at] != 0 ? gradient : 0;
}

template <bool Rectifies, bool Adds>
void differentiate(const ChannelNormBackwardCall& call, const Spans& spans) {
  const ChannelNorm& norm = call.norm;
  const auto* x = static_cast<const float*>(norm.x);
  const auto* dy = static_cast<const float*>(call.dy);
  const float* inverse = norm.statistics + norm.channels;
  const auto means = spans.spread([&](Index c) { return norm.statistics[c]; });
  const std::vector<double> totals =
      spans.totals([x, dy, mask = norm.mask, mean = means.data()](Index start, Index length,
                                                                  float* sums, float* products) {
        const auto element = [=](Index i) {
          const float gradient = passed<Rectifies>(dy, mask, start + i);
          sums[i] += gradient;
          products[i] += gradient * (x[start + i] - mean[i]);
        };
        for_each_fetching(length, element, x + start, dy + start);
      });
  for (Index c = 0; c < norm.channels; ++c) {
    call.dbias[c] = static_cast<float>(totals[c]);
    call.dweight[c] = static_cast<float>(totals[norm.channels + c] * inverse[c]);
  }

  const auto count = static_cast<double>(norm.rows);
  const auto scales = spans.spread([&](Index c) { return inverse[c] * weight_of(norm, c); });
  const auto shifts = spans.spread([&](Index c) { return totals[c] / count; });
  const auto tilts = spans.spread([&](Index c) { return call.dweight[c] / count * inverse[c]; });
  spans.each([x, dy, mask = norm.mask, dx = static_cast<float*>(call.dx),
              dresidual = static_cast<float*>(call.dresidual), mean = means.data(),
              scale = scales.data(), shift = shifts.data(),
              tilt = tilts.data()](Index start, Index length) {
    const auto element = [=](Index i) {
      const float gradient = passed<Rectifies>(dy, mask, start + i);
      if constexpr (Adds) dresidual[start + i] = gradient;
      dx[start + i] = (gradient - shift[i] - (x[start + i] - mean[i]) * tilt[i]) * scale[i];
    };
    for_each_fetching(length, element, x + start, dy + start, dx + start,
                      (Adds ? dresidual : dx) + start);
  });
}

class CpuLayerKernels final : public LayerKernels {
 public:
  Index mask_bytes(Index rows, Index channels) override { return rows * channels; }

  void channel_norm(const ChannelNormCall& call) override {
    const timeline::Span span("channel_norm");
    static constexpr std::array forms{normalize<false, false>, normalize<false, true>,
                                      normalize<true, false>, normalize<true, true>};
    const Spans spans(call.norm);
    find_statistics(call, spans);
    forms[form_of(call.norm, call.residual)](call, spans);
  }

  void channel_norm_backward(const ChannelNormBackwardCall& call) override {
    const timeline::Span span("channel_norm_backward");
    static constexpr std::array forms{differentiate<false, false>, differentiate<false, true>,
                                      differentiate<true, false>, differentiate<true, true>};
    forms[form_of(call.norm, call.dresidual)](call, Spans(call.norm));
  }

 private:
  static int form_of(const ChannelNorm& norm, const void* residual) {
    return (norm.mask != nullptr ? 2 : 0) + (residual != nullptr ? 1 : 0);
  }
};

}  // namespace

LayerKernels& layer_kernels() {
  static auto* instance = new CpuLayerKernels();
  return *instance;
}

}  // namespace hearth::detail::host
