#pragma once

// Upsampling, with PyTorch's names and defaults. A result lies in memory as the input does.

#include <hearth/nn/module.hpp>

namespace hearth::nn {

/// The linear ones are for one, two and three axes after N and C.
enum class InterpolationMode : std::uint8_t { nearest, linear = 1, bilinear = 2, trilinear = 3 };

/// One of `size` and `scale_factor` is given.
struct UpsampleOptions {
  Shape size = {};  ///< One for each axis after N and C.
  std::optional<double> scale_factor = std::nullopt;
  InterpolationMode mode = InterpolationMode::nearest;
  bool align_corners = false;
};

namespace functional {

/// Resizes [N, C, ...].
Tensor interpolate(const Tensor& x, const UpsampleOptions& options);

}  // namespace functional

class Upsample : public Module {
 public:
  explicit Upsample(UpsampleOptions options) : options_(std::move(options)) {}
  Tensor forward(const Tensor& x) override;

 private:
  UpsampleOptions options_;
};

}  // namespace hearth::nn
