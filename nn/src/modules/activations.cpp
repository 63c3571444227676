#include <hearth/nn/activations.hpp>

namespace hearth::nn {

Tensor Identity::forward(const Tensor& x) { return x; }
Tensor ReLU::forward(const Tensor& x) { return relu(x); }
Tensor Sigmoid::forward(const Tensor& x) { return sigmoid(x); }
Tensor Tanh::forward(const Tensor& x) { return tanh(x); }
Tensor GELU::forward(const Tensor& x) { return functional::gelu(x, approximate_); }
Tensor SiLU::forward(const Tensor& x) { return functional::silu(x); }
Tensor Mish::forward(const Tensor& x) { return functional::mish(x); }
Tensor LeakyReLU::forward(const Tensor& x) { return functional::leaky_relu(x, negative_slope_); }
Tensor ELU::forward(const Tensor& x) { return functional::elu(x, alpha_); }
Tensor Softplus::forward(const Tensor& x) { return functional::softplus(x, beta_, threshold_); }
Tensor Hardtanh::forward(const Tensor& x) { return functional::hardtanh(x, min_, max_); }
Tensor Softmax::forward(const Tensor& x) { return functional::softmax(x, dim_); }
Tensor LogSoftmax::forward(const Tensor& x) { return functional::log_softmax(x, dim_); }

}  // namespace hearth::nn
