#include "functional/images.hpp"

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

void check_image(const char* op, const Tensor& x) {
  if ((x.ndim() != 3 && x.ndim() != 4) || x.shape(-1) == 0 || x.shape(-2) == 0) {
    fail<ValueError>("{}: expected images of shape (N, C, H, W) or (C, H, W), got {}", op,
                     x.shape());
  }
}

Window make_window(const char* op, const Shape& shape, nn::Size2 kernel, nn::Size2 stride,
                   nn::Size2 padding, nn::Size2 dilation, bool ceil_mode) {
  check_window_options(op, kernel, stride, padding, dilation);
  const auto pair = [](nn::Size2 size) { return Window::Pair{size.height, size.width}; };
  Window w{{shape[2], shape[3]}, {}, pair(kernel), pair(stride), pair(padding), pair(dilation)};
  for (int axis = 0; axis < 2; ++axis) {
    const Index room = w.input[axis] + 2 * w.padding[axis] -
                       w.dilation[axis] * (w.kernel[axis] - 1) - 1 +
                       (ceil_mode ? w.stride[axis] - 1 : 0);
    if (room < 0) {
      fail<ValueError>("{}: a kernel of {}x{} does not fit images of {}x{}", op, kernel.height,
                       kernel.width, shape[2], shape[3]);
    }
    w.output[axis] = room / w.stride[axis] + 1;
    // Rounding up adds no window that starts past the image.
    if (ceil_mode && (w.output[axis] - 1) * w.stride[axis] >= w.input[axis] + w.padding[axis]) {
      --w.output[axis];
    }
  }
  return w;
}

Shape image_strides(const Shape& shape, ImageLayout layout) {
  if (layout == ImageLayout::nchw) return row_major_strides(shape);
  return dense_strides(shape, layout == ImageLayout::nhwc ? Shape{0, 2, 3, 1} : Shape{1, 2, 3, 0});
}

Tensor in_layout(const Tensor& x, ImageLayout layout) {
  return with_strides(x, image_strides(x.shape(), layout));
}

Tensor empty_image(const Shape& shape, ImageLayout layout, const Tensor& like) {
  checked_size("empty", shape);
  return empty_strided(shape, image_strides(shape, layout), like.dtype(), like.device());
}

}  // namespace hearth::detail
