#include <hearth/nn/layers.hpp>

#include "functional/checks.hpp"
#include "modules/default_init.hpp"

namespace hearth::nn {

Linear::Linear(Index in_features, Index out_features, const LinearOptions& options)
    : weight(register_parameter("weight", detail::default_weight({out_features, in_features}))),
      bias(register_parameter(
          "bias", options.bias ? detail::default_bias(out_features, weight.shape()) : Tensor())) {}

Tensor Linear::forward(const Tensor& x) { return functional::linear(x, weight, bias); }

Dropout::Dropout(double p) : p_(p) { detail::check_probability("Dropout", p); }

Tensor Dropout::forward(const Tensor& x) { return functional::dropout(x, p_, is_training()); }

Tensor Flatten::forward(const Tensor& x) { return x.flatten(first_, last_); }

}  // namespace hearth::nn
