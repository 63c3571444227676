#pragma once

// Linear, Dropout and Flatten, with PyTorch's names and defaults.

#include <hearth/nn/module.hpp>

namespace hearth::nn {

struct LinearOptions {
  bool bias = true;
};

namespace functional {

/// x weight' + bias over the last axis, with `weight` [out, in].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// Zeroes each element with probability `p`, and scales the rest by 1 / (1 - p). Each rank draws
/// its own mask.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace functional

class Linear : public Module {
 public:
  Linear(Index in_features, Index out_features, const LinearOptions& options = {});
  Tensor forward(const Tensor& x) override;

  Tensor& weight;
  Tensor& bias;
};

class Dropout : public Module {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& x) override;

 private:
  double p_;
};

class Flatten : public Module {
 public:
  explicit Flatten(int start_dim = 1, int end_dim = -1) : first_(start_dim), last_(end_dim) {}
  Tensor forward(const Tensor& x) override;

 private:
  int first_;
  int last_;
};

}  // namespace hearth::nn
