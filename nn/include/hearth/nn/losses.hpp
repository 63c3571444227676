#pragma once

// Losses, with PyTorch's names and defaults. An input and its target have equal shapes, and weights
// broadcast to them. 16-bit floats are computed in float32, which under autocast is also the
// result's dtype.

#include <hearth/nn/module.hpp>

namespace hearth::nn {

/// The mean over nothing is 0, so that a rank with an empty batch has a finite loss.
/// `batchmean` is for `kl_div` alone.
enum class Reduction : std::uint8_t { none, mean, sum, batchmean };

struct MSELossOptions {
  Reduction reduction = Reduction::mean;
};

struct L1LossOptions {
  Reduction reduction = Reduction::mean;
};

struct SmoothL1LossOptions {
  Reduction reduction = Reduction::mean;
  double beta = 1;
};

struct HuberLossOptions {
  Reduction reduction = Reduction::mean;
  double delta = 1;
};

struct BCELossOptions {
  Tensor weight = {};
  Reduction reduction = Reduction::mean;
};

struct BCEWithLogitsLossOptions {
  Tensor weight = {};
  Reduction reduction = Reduction::mean;
  Tensor pos_weight = {};
};

struct CrossEntropyLossOptions {
  Index ignore_index = -100;
  Reduction reduction = Reduction::mean;
  Tensor weight = {};  ///< One for each class. The mean divides by the sum of the labels' weights.
  double label_smoothing = 0;
};

struct NLLLossOptions {
  Index ignore_index = -100;
  Reduction reduction = Reduction::mean;
  Tensor weight = {};  ///< One for each class. The mean divides by the sum of the labels' weights.
};

struct KLDivLossOptions {
  Reduction reduction = Reduction::mean;  ///< The divergence itself is `batchmean`.
  bool log_target = false;
};

namespace functional {

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossOptions& options = {});
Tensor l1_loss(const Tensor& input, const Tensor& target, const L1LossOptions& options = {});
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      const SmoothL1LossOptions& options = {});
Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options = {});

/// A value outside [0, 1] is a ValueError. Waits for the device.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BCELossOptions& options = {});
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BCEWithLogitsLossOptions& options = {});

/// `logits` are [N, C, ...] or [C], and `labels` have their shape without C and any integer dtype.
/// A label out of range is an IndexError; a GPU throws it when the host next waits for it.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyLossOptions& options = {});

/// `input` holds logarithms of probabilities, in the shapes of `cross_entropy`. A label out of
/// range is an IndexError. Waits for the device.
Tensor nll_loss(const Tensor& input, const Tensor& labels, const NLLLossOptions& options = {});

/// `input` holds logarithms of probabilities. A target of 0 adds 0, whatever the input.
Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivLossOptions& options = {});

}  // namespace functional

// These are called as `loss(input, target)`. Their weights are buffers.

class MSELoss : public Module {
 public:
  explicit MSELoss(const MSELossOptions& options = {}) : options_(options) {}
  Tensors forward_many(const Tensors& inputs) override;

 private:
  MSELossOptions options_;
};

class L1Loss : public Module {
 public:
  explicit L1Loss(const L1LossOptions& options = {}) : options_(options) {}
  Tensors forward_many(const Tensors& inputs) override;

 private:
  L1LossOptions options_;
};

class SmoothL1Loss : public Module {
 public:
  explicit SmoothL1Loss(const SmoothL1LossOptions& options = {}) : options_(options) {}
  Tensors forward_many(const Tensors& inputs) override;

 private:
  SmoothL1LossOptions options_;
};

class HuberLoss : public Module {
 public:
  explicit HuberLoss(const HuberLossOptions& options = {}) : options_(options) {}
  Tensors forward_many(const Tensors& inputs) override;

 private:
  HuberLossOptions options_;
};

class BCELoss : public Module {
 public:
  explicit BCELoss(BCELossOptions options = {});
  Tensors forward_many(const Tensors& inputs) override;

 private:
  BCELossOptions options_;
};

class BCEWithLogitsLoss : public Module {
 public:
  explicit BCEWithLogitsLoss(BCEWithLogitsLossOptions options = {});
  Tensors forward_many(const Tensors& inputs) override;

 private:
  BCEWithLogitsLossOptions options_;
};

class CrossEntropyLoss : public Module {
 public:
  explicit CrossEntropyLoss(CrossEntropyLossOptions options = {});
  Tensors forward_many(const Tensors& inputs) override;

 private:
  CrossEntropyLossOptions options_;
};

class NLLLoss : public Module {
 public:
  explicit NLLLoss(NLLLossOptions options = {});
  Tensors forward_many(const Tensors& inputs) override;

 private:
  NLLLossOptions options_;
};

class KLDivLoss : public Module {
 public:
  explicit KLDivLoss(const KLDivLossOptions& options = {}) : options_(options) {}
  Tensors forward_many(const Tensors& inputs) override;

 private:
  KLDivLossOptions options_;
};

}  // namespace hearth::nn
