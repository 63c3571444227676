#pragma once

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// out = a b + bias, unseen by autograd. All are matrices, or stacks of equally many with one
/// leading axis, of one floating or complex dtype. `out` is dense in either order of its last axes.
void matmul_into(const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& bias = {});

}  // namespace hearth::detail
