#pragma once

// PyTorch's layers. Parameters are made on the current device, from the shared random stream, so a
// seed gives the same weights on any number of ranks.

#include <hearth/nn/functional.hpp>
#include <hearth/nn/module.hpp>

namespace hearth::nn {

struct LinearOptions {
  bool bias = true;
};

class Linear : public Module {
 public:
  Linear(Index in_features, Index out_features, const LinearOptions& options = {});
  Tensor forward(const Tensor& x) override;

  Tensor& weight;
  Tensor& bias;
};

class Conv2d : public Module {
 public:
  Conv2d(Index in_channels, Index out_channels, Size2 kernel_size,
         const Conv2dOptions& options = {});
  Tensor forward(const Tensor& x) override;

  Tensor& weight;
  Tensor& bias;

 private:
  Conv2dOptions options_;
};

class MaxPool2d : public Module {
 public:
  explicit MaxPool2d(Size2 kernel_size, const MaxPool2dOptions& options = {})
      : kernel_size_(kernel_size), options_(options) {}
  Tensor forward(const Tensor& x) override;

 private:
  Size2 kernel_size_;
  MaxPool2dOptions options_;
};

class ReLU : public Module {
 public:
  Tensor forward(const Tensor& x) override;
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

/// Called as `loss(input, target)`.
class MSELoss : public Module {
 public:
  explicit MSELoss(const MSELossOptions& options = {}) : options_(options) {}
  Tensors forward_many(const Tensors& inputs) override;

 private:
  MSELossOptions options_;
};

/// Called as `loss(logits, labels)`.
class CrossEntropyLoss : public Module {
 public:
  explicit CrossEntropyLoss(CrossEntropyOptions options = {});
  Tensors forward_many(const Tensors& inputs) override;

 private:
  CrossEntropyOptions options_;
};

}  // namespace hearth::nn
