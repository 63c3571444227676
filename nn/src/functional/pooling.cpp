#include <hearth/nn/pooling.hpp>
#include <limits>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "functional/checks.hpp"
#include "functional/images.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

/// Pooling works in any layout, so it keeps the one that the images have.
ImageLayout layout_of(const Tensor& x) {
  for (const ImageLayout layout : {ImageLayout::chwn, ImageLayout::nhwc}) {
    if (has_strides(x, image_strides(x.shape(), layout))) return layout;
  }
  return ImageLayout::nchw;
}

PoolCall pool_call(const Window& window, ImageLayout layout, const Tensor& images,
                   const Tensor& pooled, const Tensor& positions) {
  const Index planes = images.shape(0) * images.shape(1);
  Index inner = 1;
  if (layout != ImageLayout::nchw) inner = images.shape(layout == ImageLayout::nhwc ? 1 : 0);
  return {images.dtype(),
          planes / inner,
          inner,
          window,
          images.raw_data(),
          pooled.raw_data(),
          positions.defined() ? positions.data<std::int32_t>() : nullptr};
}

void check_pooling(const Window& w) {
  for (int axis = 0; axis < 2; ++axis) {
    // Together these leave no window that holds only padding.
    if (w.padding[axis] > w.kernel[axis] / 2) {
      fail<ValueError>("max_pool2d: padding {} is more than half of the kernel's {}",
                       w.padding[axis], w.kernel[axis]);
    }
    if (w.padding[axis] > 0 && w.dilation[axis] > w.input[axis]) {
      fail<ValueError>("max_pool2d: dilation {} steps over the image's {} pixels", w.dilation[axis],
                       w.input[axis]);
    }
  }
  if (w.input[0] * w.input[1] > std::numeric_limits<std::int32_t>::max()) {
    fail<ValueError>("max_pool2d: images of {}x{} have 2^31 pixels or more", w.input[0],
                     w.input[1]);
  }
}

}  // namespace

Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPool2dOptions& options) {
  check_image("max_pool2d", x);
  check_floating("max_pool2d", x);
  if (x.ndim() == 3) return max_pool2d(x[{newaxis}], kernel_size, options)[0];
  if (is_16_bit_float(x.dtype()) && !backend_of(x).multiplies(x.dtype()))
    return max_pool2d(widened(x), kernel_size, options).astype(x.dtype());

  const Window window =
      make_window("max_pool2d", x.shape(), kernel_size, options.stride.value_or(kernel_size),
                  options.padding, options.dilation, options.ceil_mode);
  check_pooling(window);
  const ImageLayout layout = layout_of(x);
  Tensor y = empty_image({x.shape(0), x.shape(1), window.output[0], window.output[1]}, layout, x);
  const Tensor positions =
      needs_recording(x) ? empty_strided(y.shape(), y.strides(), int32, y.device()) : Tensor();
  if (y.size() > 0)
    backend_of(x).max_pool(pool_call(window, layout, in_layout(x, layout), y, positions));
  if (positions.defined()) {
    record("max_pool2d", y, {x},
           [window, layout, positions, shape = x.shape()](BackwardContext& context) {
             const Tensor dy = in_layout(context.gradient, layout);
             Tensor dx = empty_image(shape, layout, dy);
             if (dx.size() > 0)
               backend_of(dy).max_pool_backward(pool_call(window, layout, dx, dy, positions));
             context.set_gradient(0, std::move(dx));
           });
  }
  return y;
}

}  // namespace hearth::nn::functional
