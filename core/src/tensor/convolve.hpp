#pragma once

// The local half of convolutions. Autograd follows none of it.

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// Rows and columns, from the first up to the end.
struct Rectangle {
  Index top, bottom, left, right;
};

/// out[..., r, c] += the sum of window[..., r + i, c + j] * taps[..., i, j], in their one dtype.
/// The leading axes broadcast. Outside `filled` the window holds zeros that stand for no term at
/// all, so an infinite tap does not turn them into NaN.
void add_correlation(const Tensor& out, const Tensor& window, const Rectangle& filled,
                     const Tensor& taps);

}  // namespace hearth::detail
