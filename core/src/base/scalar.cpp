#include <cstring>

#include "base/dispatch.hpp"

namespace hearth {

DType Scalar::default_dtype() const {
  if (dtype_ == float64) return float32;
  return dtype_ == complex128 ? complex64 : dtype_;
}

void detail::store_scalar(const Scalar& number, DType dtype, void* destination) {
  dispatch(dtype, [&]<class T>() {
    T value;
    if (number.dtype_ == uint64) {
      value = ops::convert<T>(static_cast<std::uint64_t>(number.integer_));
    } else if (number.dtype_ == int64 || number.dtype_ == bool_) {
      value = ops::convert<T>(number.integer_);
    } else {
      value = ops::convert<T>(ops::Complex<double>{number.real_, number.imag_});
    }
    std::memcpy(destination, &value, sizeof value);
  });
}

Scalar detail::load_scalar(DType dtype, const void* source) {
  return dispatch(dtype, [&]<class T>() {
    T value;
    std::memcpy(&value, source, sizeof value);
    return Scalar(value);
  });
}

std::string to_string(const Scalar& value) {
  switch (value.dtype_) {
    case bool_: return value.integer_ != 0 ? "true" : "false";
    case int64: return std::to_string(value.integer_);
    case uint64: return std::to_string(static_cast<std::uint64_t>(value.integer_));
    case float64: return fmt::format("{}", value.real_);
    default: return fmt::format("{}{:+}j", value.real_, value.imag_);
  }
}

}  // namespace hearth
