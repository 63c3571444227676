// The maximum or mean over a box is that of those over its slices. The last axes go first, so that
// of equal maxima the first in row order gets the gradient.

#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/pooling.hpp>

#include "base/check.hpp"
#include "functional/links.hpp"
#include "functional/spatial.hpp"
#include "tensor/precision.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

template <class Size, class Options>
void check_pooling(const char* op, const Tensor& x, Size size, const Options& options, Size gaps) {
  const Shape kernel = extents_of(size);
  const Shape stride = extents_of(options.stride.value_or(size));
  const Shape padding = extents_of(options.padding);
  const Shape dilation = extents_of(gaps);
  check_spatial(op, x, kernel.size());
  check_extents(op, "the kernel's size", kernel, 1);
  check_extents(op, "stride", stride, 1);
  check_extents(op, "padding", padding, 0);
  check_extents(op, "dilation", dilation, 1);
  check_window(op, x.shape(), kernel, stride, padding, dilation, options.ceil_mode);
  for (int axis = 0; axis < kernel.size(); ++axis) {
    if (padding[axis] > kernel[axis] / 2) {
      fail<ValueError>("{}: padding {} is more than half of the kernel's {}", op, padding, kernel);
    }
  }
}

void check_adaptive(const char* op, const Tensor& x, const Shape& size) {
  check_spatial(op, x, size.size());
  check_extents(op, "the size", size, 1);
}

// The parts of a size that the passes over a volume take.
Size2 in_plane(Size3 size) { return {size.height, size.width}; }
Size2 in_depth(Size3 size, Index across) { return {size.depth, across}; }

/// Pools the [H, W] images of a volume by `planes`, and then its [D, H * W] ones by `depths`.
template <class Planes, class Depths>
Tensor pool_volumes(const Tensor& x, const Planes& planes, const Depths& depths) {
  Shape shape = x.shape();
  const int depth = x.ndim() - 3;
  const Tensor images = planes(widened(x).flatten(depth - 1, depth));
  shape[depth + 1] = images.shape(-2);
  shape[depth + 2] = images.shape(-1);
  const Tensor y = depths(images.reshape(shape).flatten(-2));
  shape[depth] = y.shape(-2);
  return y.reshape(shape).astype(x.dtype());
}

/// Sets the windows side by side, with the last entry of a shorter one repeated, and pools those.
Tensor adaptive_maxima(const char* op, const Tensor& x, int axis, Index output) {
  const Index input = x.shape(axis);
  Index longest = input / output;
  Tensor windows = x;
  if (input % output != 0) {
    for (Index place = 0; place < output; ++place) {
      longest = std::max(longest, adaptive_window(input, output, place).count);
    }
    Links links;
    for (Index place = 0; place < output; ++place) {
      const Run window = adaptive_window(input, output, place);
      links.push_back({window, {place * longest, window.count}});
      links.push_back({{window.first + window.count - 1, 1},
                       {place * longest + window.count, longest - window.count}});
    }
    windows = resample(op, x, axis, output * longest, std::move(links));
  }
  return max_pool2d(windows, axis == x.ndim() - 1 ? Size2(1, longest) : Size2(longest, 1));
}

Tensor adaptive_image_maxima(const char* op, const Tensor& x, Size2 size) {
  return adaptive_maxima(op, adaptive_maxima(op, x, x.ndim() - 1, size.width), x.ndim() - 2,
                         size.height);
}

}  // namespace

Tensor max_pool1d(const Tensor& x, Index kernel_size, const MaxPool1dOptions& options) {
  check_pooling("max_pool1d", x, kernel_size, options, options.dilation);
  return only_row(max_pool2d(as_one_row(x), {1, kernel_size},
                             {Size2(1, options.stride.value_or(kernel_size)),
                              {0, options.padding},
                              {1, options.dilation},
                              options.ceil_mode}));
}

Tensor max_pool3d(const Tensor& x, Size3 kernel_size, const MaxPool3dOptions& options) {
  check_pooling("max_pool3d", x, kernel_size, options, options.dilation);
  const Size3 stride = options.stride.value_or(kernel_size);
  const MaxPool2dOptions planes{in_plane(stride), in_plane(options.padding),
                                in_plane(options.dilation), options.ceil_mode};
  const MaxPool2dOptions depths{in_depth(stride, 1), in_depth(options.padding, 0),
                                in_depth(options.dilation, 1), options.ceil_mode};
  return pool_volumes(
      x, [&](const Tensor& y) { return max_pool2d(y, in_plane(kernel_size), planes); },
      [&](const Tensor& y) { return max_pool2d(y, in_depth(kernel_size, 1), depths); });
}

Tensor avg_pool1d(const Tensor& x, Index kernel_size, const AvgPool1dOptions& options) {
  check_pooling("avg_pool1d", x, kernel_size, options, Index{1});
  return only_row(avg_pool2d(as_one_row(x), {1, kernel_size},
                             {Size2(1, options.stride.value_or(kernel_size)),
                              {0, options.padding},
                              options.ceil_mode,
                              options.count_include_pad}));
}

Tensor avg_pool3d(const Tensor& x, Size3 kernel_size, const AvgPool3dOptions& options) {
  check_pooling("avg_pool3d", x, kernel_size, options, Size3(1));
  const Size3 stride = options.stride.value_or(kernel_size);
  const AvgPool2dOptions planes{in_plane(stride), in_plane(options.padding), options.ceil_mode,
                                options.count_include_pad};
  const AvgPool2dOptions depths{in_depth(stride, 1), in_depth(options.padding, 0),
                                options.ceil_mode, options.count_include_pad};
  return pool_volumes(
      x, [&](const Tensor& y) { return avg_pool2d(y, in_plane(kernel_size), planes); },
      [&](const Tensor& y) { return avg_pool2d(y, in_depth(kernel_size, 1), depths); });
}

Tensor adaptive_avg_pool1d(const Tensor& x, Index output_size) {
  check_adaptive("adaptive_avg_pool1d", x, {output_size});
  return only_row(adaptive_avg_pool2d(as_one_row(x), {1, output_size}));
}

Tensor adaptive_avg_pool3d(const Tensor& x, Size3 output_size) {
  const Shape size = extents_of(output_size);
  check_adaptive("adaptive_avg_pool3d", x, size);
  if (size == Shape{1, 1, 1}) return mean(x, {-3, -2, -1}, {.keepdims = true});
  Tensor y = widened(x);
  for (const int k : {0, 1, 2})
    y = average_adaptively("adaptive_avg_pool3d", y, x.ndim() - 3 + k, size[k]);
  return y.astype(x.dtype());
}

Tensor adaptive_max_pool1d(const Tensor& x, Index output_size) {
  constexpr const char* op = "adaptive_max_pool1d";
  check_adaptive(op, x, {output_size});
  return only_row(adaptive_maxima(op, as_one_row(widened(x)), x.ndim(), output_size))
      .astype(x.dtype());
}

Tensor adaptive_max_pool2d(const Tensor& x, Size2 output_size) {
  constexpr const char* op = "adaptive_max_pool2d";
  check_adaptive(op, x, extents_of(output_size));
  return adaptive_image_maxima(op, widened(x), output_size).astype(x.dtype());
}

Tensor adaptive_max_pool3d(const Tensor& x, Size3 output_size) {
  constexpr const char* op = "adaptive_max_pool3d";
  check_adaptive(op, x, extents_of(output_size));
  return pool_volumes(
      x, [&](const Tensor& y) { return adaptive_image_maxima(op, y, in_plane(output_size)); },
      [&](const Tensor& y) { return adaptive_maxima(op, y, y.ndim() - 2, output_size.depth); });
}

}  // namespace hearth::nn::functional
