#pragma once

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// Interpolates `axis` to `length` entries, which lie `step` of the old ones apart, unless the
/// first and last are aligned. `x` is float32 or float64, and the result is laid out as it is.
Tensor resize_linearly(const Tensor& x, int axis, Index length, double step, bool align_corners);

}  // namespace hearth::detail
