#include <cmath>
#include <hearth/core/random.hpp>
#include <hearth/nn/layers.hpp>

#include "base/shapes.hpp"
#include "functional/checks.hpp"

namespace hearth::nn {
namespace {

/// PyTorch's default for weights and biases: uniform within 1 / sqrt(inputs of one output).
Tensor initial_values(const Shape& shape, const Shape& weight_shape) {
  const Index fan_in = detail::reduced_count(weight_shape, ~detail::AxisMask{1});
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  Tensor values = Tensor::empty(shape);
  random::uniform_(values, -bound, bound);
  return values;
}

Tensor initial_weight(const Shape& shape) { return initial_values(shape, shape); }

Tensor initial_bias(const Tensor& weight, bool wanted) {
  return wanted ? initial_values({weight.shape(0)}, weight.shape()) : Tensor();
}

Shape filter_shape(Index in_channels, Index out_channels, Size2 kernel,
                   const Conv2dOptions& options) {
  detail::check_window_options("Conv2d", kernel, options.stride, options.padding, options.dilation);
  detail::check_groups("Conv2d", in_channels, out_channels, options.groups);
  return {out_channels, in_channels / options.groups, kernel.height, kernel.width};
}

}  // namespace

Linear::Linear(Index in_features, Index out_features, const LinearOptions& options)
    : weight(register_parameter("weight", initial_weight({out_features, in_features}))),
      bias(register_parameter("bias", initial_bias(weight, options.bias))) {}

Tensor Linear::forward(const Tensor& x) { return functional::linear(x, weight, bias); }

Conv2d::Conv2d(Index in_channels, Index out_channels, Size2 kernel_size,
               const Conv2dOptions& options)
    : weight(register_parameter(
          "weight", initial_weight(filter_shape(in_channels, out_channels, kernel_size, options)))),
      bias(register_parameter("bias", initial_bias(weight, options.bias))),
      options_(options) {}

Tensor Conv2d::forward(const Tensor& x) { return functional::conv2d(x, weight, bias, options_); }

Tensor MaxPool2d::forward(const Tensor& x) {
  return functional::max_pool2d(x, kernel_size_, options_);
}

Tensor ReLU::forward(const Tensor& x) { return relu(x); }

Dropout::Dropout(double p) : p_(p) { detail::check_probability("Dropout", p); }

Tensor Dropout::forward(const Tensor& x) { return functional::dropout(x, p_, is_training()); }

Tensor Flatten::forward(const Tensor& x) { return x.flatten(first_, last_); }

}  // namespace hearth::nn
