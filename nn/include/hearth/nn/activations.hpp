#pragma once

// Activations, with PyTorch's names and defaults. 16-bit floats are computed in float32.

#include <hearth/nn/module.hpp>

namespace hearth::nn {

/// GELU's form: with the normal distribution itself, or with `tanh`, as in GPT-2.
enum class Approximate : std::uint8_t { none, tanh };

namespace functional {

using hearth::relu;
using hearth::sigmoid;
using hearth::tanh;

Tensor gelu(const Tensor& x, Approximate approximate = Approximate::none);
Tensor silu(const Tensor& x);
Tensor mish(const Tensor& x);
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// `weight` has one slope, or one for each entry of axis 1. It may be float32 beside a 16-bit `x`.
Tensor prelu(const Tensor& x, const Tensor& weight);
Tensor elu(const Tensor& x, double alpha = 1);
/// `x` itself where `beta * x` is above `threshold`.
Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20);
Tensor hardtanh(const Tensor& x, double min_val = -1, double max_val = 1);
Tensor relu6(const Tensor& x);

// Under autocast these give float32.
Tensor softmax(const Tensor& x, int dim);
Tensor log_softmax(const Tensor& x, int dim);

}  // namespace functional

class Identity : public Module {
 public:
  Tensor forward(const Tensor& x) override;
};

class ReLU : public Module {
 public:
  Tensor forward(const Tensor& x) override;
};

class Sigmoid : public Module {
 public:
  Tensor forward(const Tensor& x) override;
};

class Tanh : public Module {
 public:
  Tensor forward(const Tensor& x) override;
};

class GELU : public Module {
 public:
  explicit GELU(Approximate approximate = Approximate::none) : approximate_(approximate) {}
  Tensor forward(const Tensor& x) override;

 private:
  Approximate approximate_;
};

class SiLU : public Module {
 public:
  Tensor forward(const Tensor& x) override;
};

class Mish : public Module {
 public:
  Tensor forward(const Tensor& x) override;
};

class LeakyReLU : public Module {
 public:
  explicit LeakyReLU(double negative_slope = 0.01) : negative_slope_(negative_slope) {}
  Tensor forward(const Tensor& x) override;

 private:
  double negative_slope_;
};

class PReLU : public Module {
 public:
  explicit PReLU(Index num_parameters = 1, double init = 0.25);
  Tensor forward(const Tensor& x) override;

  Tensor& weight;
};

class ELU : public Module {
 public:
  explicit ELU(double alpha = 1) : alpha_(alpha) {}
  Tensor forward(const Tensor& x) override;

 private:
  double alpha_;
};

class Softplus : public Module {
 public:
  explicit Softplus(double beta = 1, double threshold = 20) : beta_(beta), threshold_(threshold) {}
  Tensor forward(const Tensor& x) override;

 private:
  double beta_;
  double threshold_;
};

class Hardtanh : public Module {
 public:
  explicit Hardtanh(double min_val = -1, double max_val = 1) : min_(min_val), max_(max_val) {}
  Tensor forward(const Tensor& x) override;

 private:
  double min_;
  double max_;
};

class ReLU6 : public Hardtanh {
 public:
  ReLU6() : Hardtanh(0, 6) {}
};

class Softmax : public Module {
 public:
  explicit Softmax(int dim) : dim_(dim) {}
  Tensor forward(const Tensor& x) override;

 private:
  int dim_;
};

class LogSoftmax : public Module {
 public:
  explicit LogSoftmax(int dim) : dim_(dim) {}
  Tensor forward(const Tensor& x) override;

 private:
  int dim_;
};

}  // namespace hearth::nn
