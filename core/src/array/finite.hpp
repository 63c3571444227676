#pragma once

// What numerical algorithms ask of their operands.

#include <hearth/core/autocast.hpp>
#include <hearth/core/dndarray.hpp>
#include <hearth/core/grad_mode.hpp>

namespace hearth::detail {

/// The dtype that factorizations and estimators compute in: float64 for bool and integers, which
/// float32 would round, and float32 for 16-bit floats.
DType working_dtype(DType dtype);

/// The index of the first true element, of which there is one. Collective if `mask` is split.
Shape first_true(const DNDarray& mask);

/// Throws a ValueError on all ranks that names the first NaN or infinity of `what`. Collective if
/// `x` is split.
void check_finite(const char* op, const char* what, const DNDarray& x);

/// Switches off autograd and autocast until the end of the scope.
struct [[nodiscard]] PlainArithmetic {
  NoGrad no_grad;
  Autocast no_autocast{bfloat16, false};
};

}  // namespace hearth::detail
