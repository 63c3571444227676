// Averages over images, an axis at a time. pooling_by_axis.cpp builds the other forms on these.

#include <algorithm>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/pooling.hpp>

#include "base/check.hpp"
#include "functional/checks.hpp"
#include "functional/images.hpp"
#include "functional/links.hpp"

namespace hearth::nn::functional {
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

}  // namespace

Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPool2dOptions& options) {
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

Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size) {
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

}  // namespace hearth::nn::functional
