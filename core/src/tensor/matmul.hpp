#pragma once

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// out = a b + bias, unseen by autograd. All are matrices, or stacks of equally many with one
/// leading axis, of one dtype, which with a bias is floating or complex. `out` is dense in either
/// order of its last axes.
void matmul_into(const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& bias = {});

/// out += a b, unseen by autograd, for matrices with elements, of one complex or 32- or 64-bit
/// floating dtype. `out` is contiguous.
void add_matmul_to(const Tensor& out, const Tensor& a, const Tensor& b);

/// `matmul_into` for integers, none of them empty. Exact, but for wrapping around as sums do.
void integer_matmul_into(const Tensor& out, const Tensor& a, const Tensor& b);

/// The shape of `matmul`'s result. Refuses operands that do not fit.
Shape matmul_shape(const Shape& a, const Shape& b);
/// Its dtype, which autocast may lower.
DType matmul_dtype(DType a, DType b);
/// `matmul` of the operands converted to `dtype`, whatever autocast says.
Tensor matmul_as(DType dtype, const Tensor& a, const Tensor& b);

}  // namespace hearth::detail
