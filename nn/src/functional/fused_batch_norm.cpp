#include "autograd/node.hpp"
#include "backend/layer_kernels.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/batch_norm.hpp"
#include "functional/kernel_operands.hpp"

namespace hearth::detail {
namespace {

Shape channels_last(const Shape& shape) {
  Shape order{0};
  for (int axis = 2; axis < shape.size(); ++axis) order.push_back(axis);
  order.push_back(1);
  return dense_strides(shape, order);
}

ChannelNorm norm_of(const Tensor& x, const Tensor& weight, const Tensor& statistics,
                    const Tensor& mask) {
  return {x.dtype(),
          x.size() / x.shape(1),
          x.shape(1),
          x.raw_data(),
          data_or_null<float>(weight),
          statistics.data<float>(),
          data_or_null<std::uint8_t>(mask)};
}

struct FusedBackward {
  enum Input : std::uint8_t { x_input, weight_input, bias_input, residual_input };

  void operator()(BackwardContext& context) const {
    const Tensor x = context.saved(saved_x);
    const Tensor weight = saved_weight ? as_floats(context.saved(*saved_weight)) : Tensor();
    const Tensor dy = aligned(context.gradient, channels_last(x.shape()));
    const auto parameter_gradient = [&](Input input) {
      return context.needs(input) && has_float_parameters
                 ? context.allocate_gradient(input)
                 : Tensor::empty({x.shape(1)}, {float32, x.device()});
    };
    Tensor dweight = parameter_gradient(weight_input);
    Tensor dbias = parameter_gradient(bias_input);
    Tensor dx = empty_like(x);
    Tensor dresidual = context.needs(residual_input) && mask.defined() ? empty_like(x) : Tensor();
    backend_of(x).layers().channel_norm_backward(
        {norm_of(x, weight, statistics, mask), dy.raw_data(), dx.raw_data(),
         data_or_null(dresidual), dweight.data<float>(), dbias.data<float>()});
    context.set_gradient(x_input, std::move(dx));
    context.set_gradient(weight_input, std::move(dweight));
    context.set_gradient(bias_input, std::move(dbias));
    if (!mask.defined()) dresidual = dy;
    context.set_gradient(residual_input, std::move(dresidual));
  }

  SavedTensor saved_x;
  std::optional<SavedTensor> saved_weight;
  Tensor statistics, mask;
  bool has_float_parameters;
};

}  // namespace

bool suits_fused_batch_norm(const Tensor& x, const BatchNormCall& call) {
  const Index channels = x.shape(1);
  const bool on_gpu = x.device().is_gpu();
  // With this many channels, the CPU's next convolution wants them last anyway.
  const bool moves_channels = !on_gpu && x.ndim() == 4 && channels >= 16 && x.strides()[0] == 1;
  return (on_gpu ? compute_dtype(x.dtype()) : x.dtype()) == float32 && x.size() > channels &&
         channels % ChannelNorm::channel_step == 0 &&
         (moves_channels || has_strides(x, channels_last(x.shape()))) &&
         (!call.residual.defined() || call.residual.dtype() == x.dtype()) &&
         (!call.batches.defined() || call.batches.dtype() == int64);
}

Tensor fused_batch_norm(const Tensor& x, const BatchNormCall& call) {
  LayerKernels& kernels = backend_of(x).layers();
  const Shape strides = channels_last(x.shape());
  const Tensor input = aligned(x, strides);
  const Index channels = x.shape(1);
  const Tensor statistics = Tensor::empty({2, channels}, {float32, x.device()});
  const Tensor mask = call.relu ? Tensor::empty({kernels.mask_bytes(x.size() / channels, channels)},
                                                {uint8, x.device()})
                                : Tensor();
  const Tensor weight = as_floats(call.weight);
  const Tensor mean = as_floats(call.running_mean);
  const Tensor variance = as_floats(call.running_var);
  Tensor y = empty_like(input);
  kernels.channel_norm(
      {norm_of(input, weight, statistics, mask), data_or_null<float>(as_floats(call.bias)),
       data_or_null(aligned(call.residual, strides)), y.raw_data(), data_or_null<float>(mean),
       data_or_null<float>(variance), data_or_null<Index>(call.batches), call.momentum, call.eps});
  if (mean.defined()) {
    // No work if the kernel wrote to them.
    call.running_mean.detach().copy_(mean.detach());
    call.running_var.detach().copy_(variance.detach());
  }
  if (call.batches.defined()) mark_modified(call.batches);
  if (!needs_recording(x, call.weight, call.bias, call.residual)) return y;

  const auto holds_floats = [](const Tensor& p) { return !p.defined() || p.dtype() == float32; };
  record(call.op, y, {x, call.weight, call.bias, call.residual},
         FusedBackward{SavedTensor(input),
                       weight.defined() ? std::optional(SavedTensor(call.weight)) : std::nullopt,
                       statistics, mask, holds_floats(call.weight) && holds_floats(call.bias)});
  return y;
}

}  // namespace hearth::detail
