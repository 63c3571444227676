#include <cstring>

#include "base/dispatch.hpp"

namespace hearth {

DType Scalar::default_dtype() const {
  if (dtype_ == float64) return float32;
  return dtype_ == complex128 ? complex64 : dtype_;
}

void Scalar::store(DType dtype, void* destination) const {
  detail::dispatch(dtype, [&]<class T>() {
    T value;
    if (dtype_ == uint64) {
      value = ops::convert<T>(static_cast<std::uint64_t>(integer_));
    } else if (dtype_ == int64 || dtype_ == bool_) {
      value = ops::convert<T>(integer_);
    } else {
      value = ops::convert<T>(ops::Complex<double>{real_, imag_});
    }
    std::memcpy(destination, &value, sizeof value);
  });
}

Scalar Scalar::load(DType dtype, const void* source) {
  return detail::dispatch(dtype, [&]<class T>() {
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
