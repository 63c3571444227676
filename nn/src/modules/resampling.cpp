// Each of these works on one axis at a time, by adding runs of the input to runs of the result.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/resampling.hpp>

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "functional/images.hpp"
#include "functional/linear_resize.hpp"
#include "functional/links.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

/// A link for each tap of the kernel, and then a division by what each window covers.
Tensor average_windows(const Tensor& x, const Window& w, int side, bool counts_padding) {
  const Index input = w.input[side];
  const Index output = w.output[side];
  const Index stride = w.stride[side];
  const Index padding = w.padding[side];
  Links links;
  for (Index offset = -padding; offset < w.kernel[side] - padding; ++offset) {
    links.push_back(tap_link(input, output, stride, offset));
  }
  const Index margin = counts_padding ? padding : 0;
  const auto covered = [&](Expr place) {
    const Expr start = place * stride - padding;
    return (minimum(start + w.kernel[side], input + margin) - maximum(start, -margin))
        .astype(x.dtype());
  };
  const Tensor counts = fuse(covered, Tensor::arange(output, {int64, x.device()}));
  return resample("avg_pool2d", x, 2 + side, output, std::move(links)) /
         (side == 0 ? counts.reshape({output, 1}) : counts);
}

Tensor pad_axis(const Tensor& x, int axis, Index before, Index after, PaddingMode mode,
                double value) {
  const Index length = x.shape(axis);
  Index most = Index{1} << 40;
  if (mode == PaddingMode::Reflect) most = length - 1;
  if (mode == PaddingMode::Circular || (mode == PaddingMode::Replicate && length == 0))
    most = length;
  if (std::min(before, after) < 0 || std::max(before, after) > most) {
    fail<ValueError>("pad: the widths for an axis of length {} must be from 0 to {}, not {} and {}",
                     length, most, before, after);
  }
  const Run head{0, before};
  const Run tail{before + length, after};
  Links links{{{0, length}, {before, length}}};
  const auto take_margins = [&](Run for_head, Run for_tail) {
    links.insert(links.end(), {{for_head, head}, {for_tail, tail}});
  };
  if (mode == PaddingMode::Reflect) take_margins({before, before, -1}, {length - 2, after, -1});
  if (mode == PaddingMode::Replicate) take_margins({0, 1}, {length - 1, 1});
  if (mode == PaddingMode::Circular) take_margins({length - before, before}, {0, after});
  Tensor y = resample("pad", x, axis, before + length + after, std::move(links));
  if (mode == PaddingMode::Constant && value != 0) {
    for (const Run margin : {head, tail}) view_of(y, axis, margin).fill_(value);
  }
  return y;
}

/// `step` is a float, as in PyTorch, whose rounding decides some of the neighbours.
Links nearest_links(Index input, Index output, float step) {
  Links links;
  const Index times = output / input;
  if (output % input == 0 && step == 1 / static_cast<float>(times)) {
    for (Index k = 0; k < times; ++k) links.push_back({{0, input}, {k, input, times}});
    return links;
  }
  for (Index place = 0; place < output; ++place) {
    const Index source = std::min(static_cast<Index>(static_cast<float>(place) * step), input - 1);
    if (links.empty() || links.back().from.first != source)
      links.push_back({{source, 1}, {place, 0}});
    ++links.back().to.count;
  }
  return links;
}

void check_mode(const Tensor& x, const UpsampleOptions& options) {
  const auto axes = static_cast<int>(options.mode);
  if (options.mode == InterpolationMode::Nearest) {
    if (options.align_corners) fail<ValueError>("interpolate: align_corners needs a linear mode");
  } else if (x.ndim() != 2 + axes) {
    fail<ValueError>("interpolate: this mode takes N, C and {} further axes, not shape {}", axes,
                     x.shape());
  }
}

}  // namespace

Tensor functional::avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPool2dOptions& options) {
  check_image("avg_pool2d", x);
  check_floating("avg_pool2d", x);
  if (x.ndim() == 3) return avg_pool2d(x[{newaxis}], kernel_size, options)[0];
  const Window window =
      make_window("avg_pool2d", x.shape(), kernel_size, options.stride.value_or(kernel_size),
                  options.padding, 1, options.ceil_mode);
  Tensor y = widened(x);
  for (const int side : {0, 1}) {
    if (window.padding[side] > window.kernel[side] / 2) {
      fail<ValueError>("avg_pool2d: padding {} is more than half of the kernel's {}",
                       window.padding[side], window.kernel[side]);
    }
    y = average_windows(y, window, side, options.count_include_pad);
  }
  return y.astype(x.dtype());
}

Tensor functional::adaptive_avg_pool2d(const Tensor& x, Size2 output_size) {
  check_image("adaptive_avg_pool2d", x);
  check_floating("adaptive_avg_pool2d", x);
  const auto [height, width] = output_size;
  if (std::min(height, width) < 1 || std::max(height, width) > (Index{1} << 24)) {
    fail<ValueError>("adaptive_avg_pool2d: the size must be from 1 to 2^24, not {}x{}", height,
                     width);
  }
  if (height == 1 && width == 1) return mean(x, {-2, -1}, {.keepdims = true});
  const Tensor rows = average_adaptively("adaptive_avg_pool2d", widened(x), x.ndim() - 2, height);
  return average_adaptively("adaptive_avg_pool2d", rows, x.ndim() - 1, width).astype(x.dtype());
}

Tensor functional::pad(const Tensor& x, const Shape& widths, PaddingMode mode, double value) {
  if (is_complex(x.dtype())) check_floating("pad", x);
  if (widths.size() % 2 != 0 || widths.size() > 2 * x.ndim()) {
    fail<ValueError>("pad: the widths {} are not pairs for the last axes of shape {}", widths,
                     x.shape());
  }
  // The other modes add up gradients.
  Tensor y = mode == PaddingMode::Constant ? x : widened(x);
  for (int k = 0; k < widths.size(); k += 2) {
    if (widths[k] == 0 && widths[k + 1] == 0) continue;
    y = pad_axis(y, x.ndim() - 1 - k / 2, widths[k], widths[k + 1], mode, value);
  }
  return y.astype(x.dtype());
}

Tensor functional::interpolate(const Tensor& x, const UpsampleOptions& options) {
  if (options.mode != InterpolationMode::Nearest || is_complex(x.dtype()))
    check_floating("interpolate", x);
  const std::optional<double> factor = options.scale_factor;
  if (x.ndim() < 3 || options.size.size() != (factor ? 0 : x.ndim() - 2)) {
    fail<ValueError>(
        "interpolate: expected shape (N, C, ...) and either scale_factor or a size for each "
        "further axis, got shape {} and size {}",
        x.shape(), options.size);
  }
  check_mode(x, options);
  Tensor y = widened(x);
  for (int axis = x.ndim() - 1; axis >= 2; --axis) {
    const auto input = static_cast<double>(x.shape(axis));
    const double output =
        factor ? std::floor(input * *factor) : static_cast<double>(options.size[axis - 2]);
    if (input == 0 || std::isnan(output) || output < 1 || output > 0x1p24) {
      fail<ValueError>("interpolate: cannot resize {} entries to {}; the result has from 1 to 2^24",
                       input, output);
    }
    const auto length = static_cast<Index>(output);
    const double step = factor ? 1 / *factor : input / output;
    y = options.mode == InterpolationMode::Nearest
            ? resample("interpolate", y, axis, length,
                       nearest_links(x.shape(axis), length, static_cast<float>(step)))
            : resize_linearly(y, axis, length, step, options.align_corners);
  }
  return y.astype(x.dtype());
}

Tensor AvgPool2d::forward(const Tensor& x) {
  return functional::avg_pool2d(x, kernel_size_, options_);
}

Tensor AdaptiveAvgPool2d::forward(const Tensor& x) {
  return functional::adaptive_avg_pool2d(x, output_size_);
}

Tensor Upsample::forward(const Tensor& x) { return functional::interpolate(x, options_); }

}  // namespace hearth::nn
