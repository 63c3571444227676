#pragma once

// Expressions for `fuse` that several layers share.

#include <hearth/core/elementwise.hpp>

namespace hearth::detail {

/// A 16-bit float as float32, and any other as it is.
Expr widened(Expr x);

/// log(1 + exp(x)), which does not overflow.
Expr log1p_exp(Expr x);

/// For z >= 0, the standard normal distribution's mass above z, times exp(z^2 / 2). Its relative
/// error is near the rounding of `precision`, which is float32 or float64.
Expr scaled_normal_tail(Expr z, DType precision);

/// The standard normal density at 0.
inline constexpr double normal_peak = 0.3989422804014327;

}  // namespace hearth::detail
