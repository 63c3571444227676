#pragma once

// Brings tensors into the form that a layer's kernel takes. Autograd follows none of it.

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

template <class T = void>
T* data_or_null(const Tensor& x) {
  return x.defined() ? static_cast<T*>(x.raw_data()) : nullptr;
}

/// `x` if it has this dtype and these strides, and otherwise a copy. It may be undefined.
Tensor converted(const Tensor& x, DType dtype, const Shape& strides);

/// The same in its own dtype, and at `layer_alignment`.
Tensor aligned(const Tensor& x, const Shape& strides);

/// A parameter as float32 in row order. It may be undefined.
Tensor as_floats(const Tensor& x);

}  // namespace hearth::detail
