#pragma once

// The roots of unity that join short transforms into long ones. Their angles are reduced in exact
// arithmetic and evaluated in float64, so their error does not grow with the length. `kind` is
// forward or backward, and gives the sign of the angles.

#include <hearth/core/elementwise.hpp>

#include "backend/fourier_kernels.hpp"

namespace hearth::detail::fourier {

/// Multiplies `x[k, j, :]` by exp(-+2 pi i k (first_column + j) / length). `x` is contiguous.
void apply_twiddles(const Tensor& x, Index first_column, Index length, Transform kind);

/// exp(-+pi i k^2 / length) as complex128, for int64 `k` from 0 to `length`.
Expr chirp(Expr k, Index length, Transform kind);

}  // namespace hearth::detail::fourier
