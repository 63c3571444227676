#pragma once

// Layers and losses as functions, with PyTorch's names, shapes and defaults. Images are
// [N, C, H, W] or [C, H, W]; how a result lies in memory is up to the device.

#include <hearth/core/elementwise.hpp>

namespace hearth::nn {

/// A height and a width, or one number for both.
struct Size2 {
  Size2(Index both) : height(both), width(both) {}
  Size2(Index height, Index width) : height(height), width(width) {}

  Index height;
  Index width;
};

struct Conv2dOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  Index groups = 1;
  bool bias = true;  ///< Read by the module only.
};

struct MaxPool2dOptions {
  std::optional<Size2> stride = std::nullopt;  ///< By default the kernel's size.
  Size2 padding = 0;
  Size2 dilation = 1;
  bool ceil_mode = false;
};

/// The mean over nothing is 0, so that a rank with an empty batch has a finite loss.
/// `BatchMean` is for `kl_div` alone.
enum class Reduction : std::uint8_t { None, Mean, Sum, BatchMean };

struct MSELossOptions {
  Reduction reduction = Reduction::Mean;
};

struct CrossEntropyOptions {
  Index ignore_index = -100;
  Reduction reduction = Reduction::Mean;
  Tensor weight = {};  ///< One for each class. The mean divides by the sum of the labels' weights.
  double label_smoothing = 0;
};

namespace functional {

using hearth::relu;
using hearth::sigmoid;
using hearth::tanh;

/// x weight' + bias over the last axis, with `weight` [out, in].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// `weight` is [out, in / groups, height, width].
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const Conv2dOptions& options = {});

Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPool2dOptions& options = {});

/// Zeroes each element with probability `p`, and scales the rest by 1 / (1 - p). Each rank draws
/// its own mask.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

/// The shapes must be equal.
Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossOptions& options = {});

/// `logits` are [N, C, ...] or [C], and `labels` have their shape without C and any integer dtype.
/// A label out of range is an IndexError; a GPU throws it when the host next waits for it.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options = {});

}  // namespace functional

namespace utils {

/// Scales the gradients so that their joint 2-norm is at most `max_norm`, and returns the norm that
/// they had. Under DataParallel all ranks call it, and like the optimizer's step it first completes
/// a reduction that is still owed.
Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm);

/// Clamps each element of the gradients to [-clip_value, clip_value], in the same way.
void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace utils
}  // namespace hearth::nn
