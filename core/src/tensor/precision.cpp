#include "tensor/precision.hpp"

#include "base/dispatch.hpp"

namespace hearth {
namespace {

thread_local std::optional<DType> autocast_dtype;

}  // namespace

Autocast::Autocast(DType dtype, bool enabled) : previous_(autocast_dtype) {
  if (enabled && !detail::is_16_bit_float(dtype)) {
    detail::fail<ValueError>("autocast: dtype must be float16 or bfloat16, not {}", dtype);
  }
  autocast_dtype = enabled ? std::optional(dtype) : std::nullopt;
}

Autocast::~Autocast() { autocast_dtype = previous_; }

std::optional<DType> get_autocast_dtype() { return autocast_dtype; }

namespace detail {

Tensor widened(const Tensor& x) { return x.defined() ? x.astype(compute_dtype(x.dtype())) : x; }

Tensor lowered(const Tensor& x) {
  if (!autocast_dtype || !x.defined() || compute_dtype(x.dtype()) != float32) return x;
  return x.astype(*autocast_dtype);
}

DType lowered_dtype(const Tensor& x) {
  return compute_dtype(x.dtype()) == float32 ? autocast_dtype.value_or(x.dtype()) : x.dtype();
}

DType ranged_dtype(DType dtype) { return autocast_dtype ? compute_dtype(dtype) : dtype; }

}  // namespace detail
}  // namespace hearth
