#pragma once

// Average pooling, padding and upsampling, with PyTorch's names and defaults. A result lies in
// memory as the input does.

#include <hearth/nn/functional.hpp>
#include <hearth/nn/module.hpp>

namespace hearth::nn {

struct AvgPool2dOptions {
  std::optional<Size2> stride = std::nullopt;  ///< By default the kernel's size.
  Size2 padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

enum class PaddingMode : std::uint8_t { Constant, Reflect, Replicate, Circular };

/// The linear ones are for one, two and three axes after N and C.
enum class InterpolationMode : std::uint8_t { Nearest, Linear = 1, Bilinear = 2, Trilinear = 3 };

/// One of `size` and `scale_factor` is given.
struct UpsampleOptions {
  Shape size = {};  ///< One for each axis after N and C.
  std::optional<double> scale_factor = std::nullopt;
  InterpolationMode mode = InterpolationMode::Nearest;
  bool align_corners = false;
};

namespace functional {

Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPool2dOptions& options = {});
Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size);

/// `widths` are pairs of before and after, from the last axis backwards. None is negative.
Tensor pad(const Tensor& x, const Shape& widths, PaddingMode mode = PaddingMode::Constant,
           double value = 0);

/// Resizes [N, C, ...].
Tensor interpolate(const Tensor& x, const UpsampleOptions& options);

}  // namespace functional

class AvgPool2d : public Module {
 public:
  explicit AvgPool2d(Size2 kernel_size, const AvgPool2dOptions& options = {})
      : kernel_size_(kernel_size), options_(options) {}
  Tensor forward(const Tensor& x) override;

 private:
  Size2 kernel_size_;
  AvgPool2dOptions options_;
};

class AdaptiveAvgPool2d : public Module {
 public:
  explicit AdaptiveAvgPool2d(Size2 output_size) : output_size_(output_size) {}
  Tensor forward(const Tensor& x) override;

 private:
  Size2 output_size_;
};

class Upsample : public Module {
 public:
  explicit Upsample(UpsampleOptions options) : options_(std::move(options)) {}
  Tensor forward(const Tensor& x) override;

 private:
  UpsampleOptions options_;
};

}  // namespace hearth::nn
