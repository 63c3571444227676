#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "functional/images.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

void* data_or_null(const Tensor& x) { return x.defined() ? x.raw_data() : nullptr; }

Tensor packed(const Tensor& x) {
  return x.defined() ? with_strides(x, row_major_strides(x.shape())) : x;
}

struct ConvBackward {
  void operator()(BackwardContext& context) const {
    const Tensor images = context.saved(x);
    const Tensor dy = in_layout(context.gradient, layout);
    Tensor gradients[3];
    if (context.needs(0)) gradients[0] = empty_image(images.shape(), layout, dy);
    for (const int input : {1, 2}) {
      if (!context.needs(input)) continue;
      gradients[input] = context.allocate_gradient(input);
      if (shape.batch == 0) gradients[input].zero_();
    }
    if (shape.batch > 0) {
      backend_of(dy).conv_backward({shape, images.raw_data(), context.saved(weight).raw_data(),
                                    dy.raw_data(), data_or_null(gradients[0]),
                                    data_or_null(gradients[1]), data_or_null(gradients[2])});
    }
    for (int input = 0; input < 3; ++input)
      context.set_gradient(input, std::move(gradients[input]));
  }

  ConvShape shape;
  ImageLayout layout;
  SavedTensor x, weight;
};

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const Conv2dOptions& options) {
  check_image("conv2d", x);
  if (weight.ndim() != 4) {
    fail<ValueError>("conv2d: the weight must be (out, in / groups, H, W), not {}", weight.shape());
  }
  check_groups("conv2d", x.shape(-3), weight.shape(0), options.groups);
  if (x.shape(-3) != weight.shape(1) * options.groups) {
    fail<ValueError>("conv2d: images of shape {} have {} channels, and the weight takes {}",
                     x.shape(), x.shape(-3), weight.shape(1) * options.groups);
  }
  if (get_autocast_dtype()) {
    const Tensor operands[] = {lowered(x), lowered(weight), lowered(bias)};
    const Autocast off(float16, false);
    return conv2d(operands[0], operands[1], operands[2], options);
  }
  check_layer_operands("conv2d", x, weight, bias);
  if (x.ndim() == 3) return conv2d(x[{newaxis}], weight, bias, options)[0];
  if (is_16_bit_float(x.dtype())) {
    return conv2d(widened(x), widened(weight), widened(bias), options).astype(x.dtype());
  }

  const Window window = make_window("conv2d", x.shape(), {weight.shape(2), weight.shape(3)},
                                    options.stride, options.padding, options.dilation);
  const ConvShape shape{x.dtype(), x.shape(0), x.shape(1), weight.shape(0), options.groups, window};
  const ImageLayout layout = shape.batch > 0 ? backend_of(x).conv_layout(shape) : ImageLayout::nchw;
  const Tensor images = in_layout(x, layout);
  const Tensor filters = packed(weight);
  Tensor y =
      empty_image({shape.batch, shape.out_channels, window.output[0], window.output[1]}, layout, x);
  if (shape.batch > 0) {
    backend_of(x).conv(
        {shape, images.raw_data(), filters.raw_data(), data_or_null(packed(bias)), y.raw_data()});
  }
  if (needs_recording(x, weight, bias)) {
    record("conv2d", y, {x, weight, bias},
           ConvBackward{shape, layout, SavedTensor(images), SavedTensor(filters)});
  }
  return y;
}

}  // namespace hearth::nn::functional
