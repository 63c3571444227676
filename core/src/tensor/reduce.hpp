#pragma once

// The local half of reductions, which the distributed ones combine across ranks. Results keep the
// reduced axes with length 1, and autograd does not follow them.

#include <hearth/core/reduction_options.hpp>
#include <hearth/core/tensor.hpp>

#include "backend/kernel_calls.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {

struct Reduced {
  Tensor value;
  /// For argmin and argmax, the position within the reduced axes, in row order. For moments, the
  /// sum of squared deviations.
  Tensor second;
};

/// See ReduceCall for each kind. Over an empty range the result is the identity: 0, 1, the dtype's
/// far end (with position 0), or moments of 0. A complex min, max or moment is a TypeError.
Reduced reduce(const char* op, ReduceKind kind, const Tensor& x, AxisMask axes, DType out_dtype,
               double scale = 1);

/// The result types of `sum` and `prod`, and of `mean`, `var` and `stddev`.
DType sum_dtype(DType input);
DType mean_dtype(DType input);

/// The variance, as float64, from the sum of squared deviations of `count` values. NaN where the
/// correction leaves no degree of freedom.
Tensor variance_from(const Tensor& squared_deviations, Index count, double correction);

/// A partial product may overflow, and then make NaN of a zero in another part. So that the order
/// does not matter, `mend_product` makes that 0 where the largest `factor_class` of the factors
/// says that one is zero and all are finite.
Tensor factor_class(const Tensor& factors, AxisMask axes);
Tensor mend_product(const Tensor& product, const Tensor& largest_class);
/// Whether there is a NaN. On a GPU there may always be, since looking would wait for the device.
bool may_need_mending(const Tensor& product);

/// Refuses the extreme of no elements.
void check_not_empty(const char* op, const Shape& shape, AxisMask axes);

}  // namespace hearth::detail
