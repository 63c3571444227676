#pragma once

// PyTorch's default for linear layers and convolutions: uniform within 1 / sqrt(fan-in). That goes
// by the weight's axis 1 even if it is transposed.

#include <cmath>
#include <hearth/core/random.hpp>

#include "base/shapes.hpp"

namespace hearth::detail {

inline Tensor default_values(const Shape& shape, const Shape& weight_shape) {
  const Index fan_in = reduced_count(weight_shape, ~AxisMask{1});
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  return random::uniform_(Tensor::empty(shape), -bound, bound);
}

inline Tensor default_weight(const Shape& shape) { return default_values(shape, shape); }

inline Tensor default_bias(Index outputs, const Shape& weight_shape) {
  return default_values({outputs}, weight_shape);
}

}  // namespace hearth::detail
