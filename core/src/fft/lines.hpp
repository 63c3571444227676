#pragma once

// Transforms of lines that lie whole on this rank. None is normalised, or seen by autograd.

#include <hearth/core/tensor.hpp>

#include "backend/fourier_kernels.hpp"

namespace hearth::detail::fourier {

/// A transform of `length` points along one axis.
struct Step {
  Transform kind;
  int axis;
  Index length;

  Index in_extent() const { return kind == Transform::to_real ? half_spectrum(length) : length; }
  Index out_extent() const { return kind == Transform::from_real ? half_spectrum(length) : length; }
};

/// The complex dtype that a transform of `dtype` computes in.
DType spectrum_dtype(DType dtype);

/// `x` is padded with zeros if its axis is shorter than `step.in_extent()`, and must not be longer.
/// The result is new, or takes over the memory of an `x` that nothing else refers to.
Tensor transform_lines(Tensor x, const Step& step);

/// The complex transform along axis 1 of `[rows, length, inner]`, as `[length, rows, inner]`.
Tensor transform_and_transpose(const Tensor& x, Transform kind);

/// The largest divisor of `length` that is not above its square root.
Index squarest_height(Index length);

}  // namespace hearth::detail::fourier
