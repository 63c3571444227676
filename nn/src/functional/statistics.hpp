#pragma once

// Reductions for the normalisations. Where the axes are apart in memory, as N and H, W are, they
// work in stages, and so never copy the input. Results keep the reduced axes, unseen by autograd.

#include <hearth/core/tensor.hpp>

#include "base/shapes.hpp"

namespace hearth::detail {

/// Of `count` values each, as float64. Both are 0 for none.
struct Spread {
  Tensor mean;
  Tensor squared_deviations;
  Index count = 0;
};

Spread spread_over(const Tensor& x, AxisMask axes);

/// In float32 for 16-bit floats. With no axes to sum, `x` itself.
Tensor sum_over(const Tensor& x, AxisMask axes);

}  // namespace hearth::detail
