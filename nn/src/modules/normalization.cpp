#include <hearth/nn/normalization.hpp>

#include "base/check.hpp"
#include "functional/batch_norm.hpp"
#include "functional/checks.hpp"

namespace hearth::nn {
namespace {

Tensor ones_if(bool wanted, const Shape& shape) { return wanted ? Tensor::ones(shape) : Tensor(); }
Tensor zeros_if(bool wanted, const Shape& shape, DType dtype = float32) {
  return wanted ? Tensor::zeros(shape, {.dtype = dtype}) : Tensor();
}

}  // namespace

LayerNorm::LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options)
    : weight(register_parameter("weight", ones_if(options.elementwise_affine, normalized_shape))),
      bias(register_parameter(
          "bias", zeros_if(options.elementwise_affine && options.bias, normalized_shape))),
      shape_(normalized_shape),
      options_(options) {}

Tensor LayerNorm::forward(const Tensor& x) {
  return functional::layer_norm(x, shape_, weight, bias, options_.eps, options_.autocast_result);
}

RMSNorm::RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options)
    : weight(register_parameter("weight", ones_if(options.elementwise_affine, normalized_shape))),
      shape_(normalized_shape),
      options_(options) {}

Tensor RMSNorm::forward(const Tensor& x) {
  return functional::rms_norm(x, shape_, weight, options_.eps, options_.autocast_result);
}

GroupNorm::GroupNorm(Index num_groups, Index num_channels, const GroupNormOptions& options)
    : weight(register_parameter("weight", ones_if(options.affine, {num_channels}))),
      bias(register_parameter("bias", zeros_if(options.affine, {num_channels}))),
      groups_(num_groups),
      eps_(options.eps) {
  detail::check_channel_groups("GroupNorm", num_channels, num_groups);
}

Tensor GroupNorm::forward(const Tensor& x) {
  return functional::group_norm(x, groups_, weight, bias, eps_);
}

BatchNorm::BatchNorm(const char* name, int least_axes, int most_axes, Index num_features,
                     const BatchNormOptions& options, std::optional<Communicator> comm)
    : weight(register_parameter("weight", ones_if(options.affine, {num_features}))),
      bias(register_parameter("bias", zeros_if(options.affine, {num_features}))),
      running_mean(
          register_buffer("running_mean", zeros_if(options.track_running_stats, {num_features}))),
      running_var(
          register_buffer("running_var", ones_if(options.track_running_stats, {num_features}))),
      num_batches_tracked(
          register_buffer("num_batches_tracked", zeros_if(options.track_running_stats, {}, int64))),
      name_(name),
      least_axes_(least_axes),
      most_axes_(most_axes),
      features_(num_features),
      options_(options),
      comm_(std::move(comm)) {}

Tensor BatchNorm::forward(const Tensor& x) { return normalize(x, {}); }

Module::Tensors BatchNorm::forward_many(const Tensors& inputs) {
  if (inputs.size() != 2) return Module::forward_many(inputs);
  return {normalize(inputs[0], inputs[1])};
}

Tensor BatchNorm::normalize(const Tensor& x, const Tensor& residual) {
  if (x.ndim() < least_axes_ || x.ndim() > most_axes_ || x.shape(1) != features_) {
    detail::fail<ValueError>("{}: expected shape (N, {}, ...) with {} {} axes, got {}", name_,
                             features_, x.ndim() > most_axes_ ? "at most" : "at least",
                             x.ndim() > most_axes_ ? most_axes_ : least_axes_, x.shape());
  }
  const bool updates = is_training() && options_.track_running_stats;
  double momentum = options_.momentum.value_or(0);
  if (updates && !options_.momentum) momentum = 1 / (num_batches_tracked.item<double>() + 1);
  return detail::batch_norm(x, {name_, running_mean, running_var, weight, bias,
                                is_training() || !options_.track_running_stats, momentum,
                                options_.eps, is_training() ? comm_ : std::nullopt, rank_weight_,
                                residual, options_.relu, updates ? num_batches_tracked : Tensor()});
}

}  // namespace hearth::nn
