#pragma once

#include <hearth/core/dtype.hpp>

namespace hearth {

class Scalar;

namespace detail {

// To and from one element of `dtype` in host memory.
void store_scalar(const Scalar& number, DType dtype, void* destination);
Scalar load_scalar(DType dtype, const void* source);

}  // namespace detail

/// A number without a width, like Python's: beside an array it takes the array's dtype where its
/// kind (bool, integer, real, complex) allows.
class Scalar {
 public:
  Scalar() = default;

  template <Element T>
  Scalar(T value) {
    if constexpr (std::is_integral_v<T>) {
      integer_ = static_cast<std::int64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
      real_ = static_cast<double>(value);
      if (std::is_same_v<T, bool>) dtype_ = bool_;
      if (std::is_unsigned_v<T> && integer_ < 0) dtype_ = uint64;
    } else if constexpr (detail::ComplexNumber<T>) {
      dtype_ = complex128;
      real_ = value.real();
      imag_ = value.imag();
    } else {
      dtype_ = float64;
      real_ = static_cast<double>(value);
    }
  }

  /// What holds it exactly: bool, int64, uint64 (past int64's range), float64 or complex128.
  DType dtype() const { return dtype_; }

  /// The dtype of an array made from it: bool, int64, uint64, float32 or complex64.
  DType default_dtype() const;

  /// Converts as `astype` does.
  template <Element T>
  T to() const {
    T value;
    detail::store_scalar(*this, dtype_of<T>, &value);
    return value;
  }

  friend std::string to_string(const Scalar& value);

 private:
  friend void detail::store_scalar(const Scalar& number, DType dtype, void* destination);

  DType dtype_ = int64;
  std::int64_t integer_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

std::string to_string(const Scalar& value);

}  // namespace hearth
