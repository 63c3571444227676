#include "functional/checks.hpp"

#include <cmath>
#include <hearth/nn/losses.hpp>

#include "base/dispatch.hpp"
#include "functional/spatial.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

void check_floating(const char* op, const Tensor& x) {
  if (!is_floating(x.dtype())) {
    fail<TypeError>("{}: the input is {}; convert it to a floating dtype with astype", op,
                    x.dtype());
  }
}

void check_layer_operands(const char* op, const Tensor& x, const Tensor& weight,
                          const Tensor& bias) {
  check_floating(op, x);
  for (const Tensor* parameter : {&weight, &bias}) {
    if (parameter->defined() && parameter->dtype() != x.dtype()) {
      fail<TypeError>("{}: the input is {} and a parameter {}; convert one of them", op, x.dtype(),
                      parameter->dtype());
    }
  }
  check_layer_shapes(op, x, weight, bias);
}

void check_layer_shapes(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  check_same_device(op, x, weight);
  check_same_device(op, x, bias);
  if (bias.defined() && bias.shape() != Shape{weight.shape(0)}) {
    fail<ValueError>("{}: a bias of shape {} does not fit a weight of shape {}", op, bias.shape(),
                     weight.shape());
  }
}

void check_window_options(const char* op, nn::Size2 kernel, nn::Size2 stride, nn::Size2 padding,
                          nn::Size2 dilation) {
  check_extents(op, "the kernel's size", extents_of(kernel), 1);
  check_extents(op, "stride", extents_of(stride), 1);
  check_extents(op, "padding", extents_of(padding), 0);
  check_extents(op, "dilation", extents_of(dilation), 1);
}

void check_groups(const char* op, Index in_channels, Index out_channels, Index groups) {
  if (groups < 1 || in_channels < 1 || out_channels < 1 || in_channels % groups != 0 ||
      out_channels % groups != 0) {
    fail<ValueError>("{}: {} input and {} output channels do not divide into {} group(s)", op,
                     in_channels, out_channels, groups);
  }
}

void check_channel_groups(const char* op, Index channels, Index groups) {
  if (groups < 1 || channels % groups != 0) {
    fail<ValueError>("{}: {} channels do not divide into {} group(s)", op, channels, groups);
  }
}

void check_reduction(const char* op, nn::Reduction reduction) {
  if (reduction == nn::Reduction::batchmean) {
    fail<ValueError>("{}: the reduction must be none, mean or sum; batchmean is for kl_div", op);
  }
}

void check_probability(const char* op, double p) {
  if (std::isnan(p) || p < 0 || p > 1) fail<ValueError>("{}: p must be from 0 to 1, not {}", op, p);
}

}  // namespace hearth::detail
