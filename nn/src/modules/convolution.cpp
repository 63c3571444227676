#include "functional/convolution.hpp"

#include "functional/checks.hpp"
#include "modules/default_init.hpp"

namespace hearth::detail {

ConvLayer::ConvLayer(const Shape& weight_shape, Index out_channels, bool has_bias)
    : weight(register_parameter("weight", default_weight(weight_shape))),
      bias(register_parameter("bias",
                              has_bias ? default_bias(out_channels, weight_shape) : Tensor())) {}

}  // namespace hearth::detail

namespace hearth::nn {
namespace {

using namespace detail;

Shape weight_shape(const ConvSettings& settings, Index in_channels, Index out_channels,
                   Shape kernel) {
  check_settings(settings, kernel);
  check_groups(settings.op, in_channels, out_channels, settings.groups);
  if (settings.is_transposed()) std::swap(in_channels, out_channels);
  kernel.insert_at(0, in_channels / settings.groups);
  kernel.insert_at(0, out_channels);
  return kernel;
}

}  // namespace

Conv1d::Conv1d(Index in_channels, Index out_channels, Index kernel_size,
               const Conv1dOptions& options)
    : ConvLayer(
          weight_shape({"Conv1d", options}, in_channels, out_channels, extents_of(kernel_size)),
          out_channels, options.bias),
      options_(options) {}

Tensor Conv1d::forward(const Tensor& x) { return functional::conv1d(x, weight, bias, options_); }

Conv2d::Conv2d(Index in_channels, Index out_channels, Size2 kernel_size,
               const Conv2dOptions& options)
    : ConvLayer(
          weight_shape({"Conv2d", options}, in_channels, out_channels, extents_of(kernel_size)),
          out_channels, options.bias),
      options_(options) {}

Tensor Conv2d::forward(const Tensor& x) { return functional::conv2d(x, weight, bias, options_); }

Conv3d::Conv3d(Index in_channels, Index out_channels, Size3 kernel_size,
               const Conv3dOptions& options)
    : ConvLayer(
          weight_shape({"Conv3d", options}, in_channels, out_channels, extents_of(kernel_size)),
          out_channels, options.bias),
      options_(options) {}

Tensor Conv3d::forward(const Tensor& x) { return functional::conv3d(x, weight, bias, options_); }

ConvTranspose1d::ConvTranspose1d(Index in_channels, Index out_channels, Index kernel_size,
                                 const ConvTranspose1dOptions& options)
    : ConvLayer(weight_shape({"ConvTranspose1d", options}, in_channels, out_channels,
                             extents_of(kernel_size)),
                out_channels, options.bias),
      options_(options) {}

Tensor ConvTranspose1d::forward(const Tensor& x) {
  return functional::conv_transpose1d(x, weight, bias, options_);
}

ConvTranspose2d::ConvTranspose2d(Index in_channels, Index out_channels, Size2 kernel_size,
                                 const ConvTranspose2dOptions& options)
    : ConvLayer(weight_shape({"ConvTranspose2d", options}, in_channels, out_channels,
                             extents_of(kernel_size)),
                out_channels, options.bias),
      options_(options) {}

Tensor ConvTranspose2d::forward(const Tensor& x) {
  return functional::conv_transpose2d(x, weight, bias, options_);
}

ConvTranspose3d::ConvTranspose3d(Index in_channels, Index out_channels, Size3 kernel_size,
                                 const ConvTranspose3dOptions& options)
    : ConvLayer(weight_shape({"ConvTranspose3d", options}, in_channels, out_channels,
                             extents_of(kernel_size)),
                out_channels, options.bias),
      options_(options) {}

Tensor ConvTranspose3d::forward(const Tensor& x) {
  return functional::conv_transpose3d(x, weight, bias, options_);
}

}  // namespace hearth::nn
