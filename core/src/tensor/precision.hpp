#pragma once

// What operations do about 16-bit floats and autocast.

#include <hearth/core/autocast.hpp>
#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// A 16-bit float tensor as float32, and any other, or an undefined one, as it is.
Tensor widened(const Tensor& x);

/// An operand of a product: under autocast, a floating one other than float64 takes its dtype.
Tensor lowered(const Tensor& x);

/// The dtype that `lowered` gives.
DType lowered_dtype(const Tensor& x);

/// The dtype of a result that needs range: under autocast, float32 in place of a 16-bit float.
DType ranged_dtype(DType dtype);

}  // namespace hearth::detail
