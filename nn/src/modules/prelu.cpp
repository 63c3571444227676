#include <hearth/nn/activations.hpp>

#include "base/check.hpp"
#include "functional/checks.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::nn {

Tensor functional::prelu(const Tensor& x, const Tensor& weight) {
  detail::check_floating("prelu", x);
  detail::check_same_device("prelu", x, weight);
  const Index channels = x.ndim() > 1 ? x.shape(1) : 1;
  if (weight.ndim() > 1 || (weight.size() != 1 && weight.size() != channels)) {
    detail::fail<ValueError>("prelu: an input of shape {} takes 1 or {} slopes, not shape {}",
                             x.shape(), channels, weight.shape());
  }
  Shape shape = Shape::filled(x.ndim(), 1);
  if (x.ndim() > 1) shape[1] = weight.size();
  // Widened, so that the terms of its gradient are not rounded before they are added up.
  return fuse([](Expr v, Expr slope) { return where(v > 0, v, v * slope).astype(v.dtype()); }, x,
              detail::widened(weight).reshape(shape));
}

PReLU::PReLU(Index num_parameters, double init)
    : weight(register_parameter("weight", Tensor::full({num_parameters}, init, {float32}))) {}

Tensor PReLU::forward(const Tensor& x) { return functional::prelu(x, weight); }

}  // namespace hearth::nn
