#include "functional/kernel_operands.hpp"

#include "backend/layer_kernels.hpp"
#include "base/shapes.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

Tensor copy_as(const Tensor& x, DType dtype, const Shape& strides) {
  return empty_strided(x.shape(), strides, dtype, x.device()).copy_(x.detach());
}

}  // namespace

Tensor converted(const Tensor& x, DType dtype, const Shape& strides) {
  if (!x.defined() || (x.dtype() == dtype && has_strides(x, strides))) return x;
  return copy_as(x, dtype, strides);
}

Tensor aligned(const Tensor& x, const Shape& strides) {
  if (!x.defined()) return x;
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(x.raw_data()) % layer_alignment == 0;
  return is_aligned && has_strides(x, strides) ? x : copy_as(x, x.dtype(), strides);
}

Tensor as_floats(const Tensor& x) {
  return x.defined() ? converted(x, float32, row_major_strides(x.shape())) : x;
}

}  // namespace hearth::detail
