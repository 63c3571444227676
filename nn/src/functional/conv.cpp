#include <hearth/nn/convolution.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "functional/images.hpp"
#include "functional/kernel_operands.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

Shape filter_strides(const Shape& shape, DType dtype) {
  return image_strides(shape, is_16_bit_float(dtype) ? ImageLayout::nhwc : ImageLayout::nchw);
}

/// One pass casts an operand and lays it out.
Tensor as_filters(const Tensor& weight, DType dtype) {
  return converted(weight, dtype, filter_strides(weight.shape(), dtype));
}

struct ConvBackward {
  void operator()(BackwardContext& context) const {
    const Tensor images = context.saved(x);
    const Tensor filters = as_filters(context.saved(weight), shape.dtype);
    const Tensor dy = in_layout(context.gradient, layout);
    const bool is_narrow = is_16_bit_float(shape.dtype);
    Tensor dx;
    Tensor dweight;
    Tensor dbias;
    if (context.needs(0)) dx = empty_image(images.shape(), layout, dy);
    if (context.needs(1)) dweight = is_narrow ? empty_like(filters) : context.allocate_gradient(1);
    if (context.needs(2)) {
      dbias = is_narrow ? Tensor::empty({shape.out_channels}, {dy.dtype(), dy.device()})
                        : context.allocate_gradient(2);
    }
    if (shape.batch > 0) {
      backend_of(dy).conv_backward({shape, images.raw_data(), filters.raw_data(), dy.raw_data(),
                                    data_or_null(dx), data_or_null(dweight), data_or_null(dbias)});
    } else {
      for (const Tensor* gradient : {&dweight, &dbias}) {
        if (gradient->defined()) gradient->zero_();
      }
    }
    if (is_narrow && dweight.defined()) dweight = context.allocate_gradient(1).copy_(dweight);
    context.set_gradient(0, std::move(dx));
    context.set_gradient(1, std::move(dweight));
    context.set_gradient(2, std::move(dbias));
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
  const DType dtype = lowered_dtype(x);
  const bool is_lowered = is_16_bit_float(dtype) && lowered_dtype(weight) == dtype &&
                          (!bias.defined() || lowered_dtype(bias) == dtype);
  if (is_lowered) {
    check_layer_shapes("conv2d", x, weight, bias);
  } else {
    check_layer_operands("conv2d", x, weight, bias);
  }
  if (x.ndim() == 3) return conv2d(x[{newaxis}], weight, bias, options)[0];
  if (is_lowered && !backend_of(x).multiplies(dtype)) {
    const Tensor operands[] = {widened(lowered(x)), widened(lowered(weight)),
                               widened(lowered(bias))};
    const Autocast off(float16, false);
    return conv2d(operands[0], operands[1], operands[2], options).astype(dtype);
  }

  const Window window = make_window("conv2d", x.shape(), {weight.shape(2), weight.shape(3)},
                                    options.stride, options.padding, options.dilation);
  const ConvShape shape{dtype, x.shape(0), x.shape(1), weight.shape(0), options.groups, window};
  const ImageLayout layout = shape.batch > 0 ? backend_of(x).conv_layout(shape) : ImageLayout::nchw;
  const Tensor images = converted(x, dtype, image_strides(x.shape(), layout));
  const Tensor filters = as_filters(weight, dtype);
  Tensor y = empty_image({shape.batch, shape.out_channels, window.output[0], window.output[1]},
                         layout, images);
  if (shape.batch > 0) {
    backend_of(x).conv({shape, images.raw_data(), filters.raw_data(),
                        data_or_null(converted(bias, dtype, {1})), y.raw_data()});
  }
  if (needs_recording(x, weight, bias)) {
    // A copy of a sharded weight would keep all of it in memory.
    const bool is_lent = impl(weight).storage->loan != nullptr;
    record(
        "conv2d", y, {x, weight, bias},
        ConvBackward{shape, layout, SavedTensor(images), SavedTensor(is_lent ? weight : filters)});
  }
  return y;
}

}  // namespace hearth::nn::functional
