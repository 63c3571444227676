#pragma once

// The derivative of taking entries by position. Indices are as for `take_unchecked`.

#include "tensor/selection.hpp"

namespace hearth::detail {

/// Adds each entry of `values` to the entry of the contiguous `target` that its index names. Those
/// of equal indices add up in a fixed order. Waits for the device, and is unseen by autograd.
void add_unchecked(const Tensor& target, const Tensor& indices, const Tensor& values, int axis);

/// `take_unchecked`, followed by autograd.
Tensor take_followed(const char* op, const Tensor& x, const Tensor& indices, int axis,
                     Repeats repeats);

}  // namespace hearth::detail
