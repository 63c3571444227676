#include <hearth/nn/layers.hpp>

#include "autograd/node.hpp"
#include "base/check.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "tensor/matmul.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

/// Tensor cores need aligned rows, so long ones of an odd length, as for a vocabulary, get gaps.
Tensor empty_rows(Index count, Index length, const Tensor& like) {
  constexpr Index long_row = 1024;
  const bool needs_gaps = like.device().is_gpu() && is_16_bit_float(like.dtype()) &&
                          length > long_row && length % 8 != 0;
  const Index leading = needs_gaps ? ceil_div(length, 64) * 64 : length;
  const Tensor whole = Tensor::empty({count, leading}, {like.dtype(), like.device()});
  return needs_gaps ? whole.narrow(1, 0, length) : whole;
}

Tensor linear_rows(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  Tensor y = empty_rows(x.shape(0), weight.shape(0), x);
  matmul_into(y, x, weight.detach().transpose(0, 1), bias);
  if (!needs_recording(x, weight, bias)) return y;

  const auto rule = [x_shape = x.shape(), x_strides = strides_like(x),
                     saved_x = weight.requires_grad() ? SavedTensor::sparingly(x) : SavedTensor(),
                     saved_weight = SavedTensor(weight)](BackwardContext& context) {
    const Tensor& dy = context.gradient;
    // The parameters come first, so that their gradients travel while that of x is computed.
    context.set_gradient(2, dy);
    context.release_gradient(2);
    context.compute_gradient(1, [&](const Tensor& rows, Index first) {
      matmul_into(rows, dy.narrow(1, first, rows.shape(0)).transpose(0, 1), context.saved(saved_x));
    });
    context.release_gradient(1);
    if (context.needs(0)) {
      // In the layout of x, which the layer before this one prefers.
      Tensor dx = empty_strided(x_shape, x_strides, dy.dtype(), dy.device());
      matmul_into(dx, dy, context.saved(saved_weight));
      context.set_gradient(0, std::move(dx));
    }
  };
  record("linear", y, {x, weight, bias}, rule);
  return y;
}

}  // namespace

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (weight.ndim() != 2 || x.ndim() == 0 || x.shape(-1) != weight.shape(1)) {
    fail<ValueError>(
        "linear: an input of shape {} does not fit a weight of shape {}, which is (out, in)",
        x.shape(), weight.shape());
  }
  if (get_autocast_dtype()) {
    const Tensor operands[] = {lowered(x), lowered(weight), lowered(bias)};
    const Autocast off(float16, false);
    return linear(operands[0], operands[1], operands[2]);
  }
  check_layer_operands("linear", x, weight, bias);
  if (x.ndim() == 2) return linear_rows(x, weight, bias);
  Shape shape = x.shape();
  shape.back() = weight.shape(0);
  return linear_rows(x.ndim() == 1 ? x[{newaxis}] : x.flatten(0, -2), weight, bias).reshape(shape);
}

}  // namespace hearth::nn::functional
