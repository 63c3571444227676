#pragma once

#include "backend/portable/numbers.hpp"
#include "base/check.hpp"

namespace hearth::detail {

constexpr unsigned kind_of(DType dtype) {
  if (dtype == bool_) return ops::kind::boolean;
  if (is_integer(dtype)) return ops::kind::integer;
  return is_floating(dtype) ? ops::kind::floating : ops::kind::complex;
}

constexpr bool is_16_bit_float(DType dtype) { return dtype == float16 || dtype == bfloat16; }

/// The dtype that arithmetic on `dtype` happens in.
constexpr DType compute_dtype(DType dtype) { return is_16_bit_float(dtype) ? float32 : dtype; }

/// The dtype of a complex number's parts; others are their own.
constexpr DType real_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == complex64 ? float32 : float64;
}

/// Calls `body.operator()<T>()` with the C++ type of `dtype`. Complex types are `ops::Complex`.
template <class Body>
decltype(auto) dispatch(DType dtype, Body&& body) {
  switch (dtype) {
    case bool_: return body.template operator()<bool>();
    case int8: return body.template operator()<std::int8_t>();
    case int16: return body.template operator()<std::int16_t>();
    case int32: return body.template operator()<std::int32_t>();
    case int64: return body.template operator()<std::int64_t>();
    case uint8: return body.template operator()<std::uint8_t>();
    case uint16: return body.template operator()<std::uint16_t>();
    case uint32: return body.template operator()<std::uint32_t>();
    case uint64: return body.template operator()<std::uint64_t>();
    case float16: return body.template operator()<Half>();
    case bfloat16: return body.template operator()<BFloat16>();
    case float32: return body.template operator()<float>();
    case float64: return body.template operator()<double>();
    case complex64: return body.template operator()<ops::Complex<float>>();
    case complex128: return body.template operator()<ops::Complex<double>>();
  }
  __builtin_unreachable();
}

/// The same for the listed types only. Any other dtype is a TypeError naming `op`.
template <class... Ts, class Body>
void dispatch_among(const char* op, DType dtype, Body&& body) {
  const bool found = ((dtype == dtype_of<Ts> && (body.template operator()<Ts>(), true)) || ...);
  if (!found) fail<TypeError>("{}: {} is not supported", op, dtype);
}

}  // namespace hearth::detail
