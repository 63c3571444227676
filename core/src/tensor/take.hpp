#pragma once

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// `take` for int64 indices on the device of `x` that are known to lie in [0, extent), so that it
/// need not wait for the device. Autograd does not follow it.
Tensor take_unchecked(const Tensor& x, const Tensor& indices, int axis);

}  // namespace hearth::detail
