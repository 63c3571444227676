#pragma once

#include <concepts>
#include <cstdint>
#include <hearth/core/half.hpp>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace hearth {

enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};
using enum DType;

inline constexpr DType all_dtypes[] = {bool_,    int8,    int16,   int32,     int64,
                                       uint8,    uint16,  uint32,  uint64,    float16,
                                       bfloat16, float32, float64, complex64, complex128};

constexpr bool is_signed_integer(DType t) { return t >= int8 && t <= int64; }
constexpr bool is_unsigned_integer(DType t) { return t >= uint8 && t <= uint64; }
constexpr bool is_integer(DType t) { return t >= int8 && t <= uint64; }
/// Real floating point, so not complex.
constexpr bool is_floating(DType t) { return t >= float16 && t <= float64; }
constexpr bool is_complex(DType t) { return t >= complex64; }

/// Bytes per element.
constexpr int itemsize(DType t) {
  constexpr int sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return sizes[static_cast<int>(t)];
}

/// The array API standard's promotion, and PyTorch's between kinds. uint64 with a signed integer
/// has no common type, and is a TypeError.
DType result_type(DType a, DType b);

std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

namespace detail {

/// Matches std::complex without the cost of its header.
template <class T>
concept ComplexNumber = requires(const T& z) {
  typename T::value_type;
  { z.imag() } -> std::floating_point;
};

template <class T>
consteval DType find_dtype() {
  if constexpr (std::is_same_v<T, bool>) {
    return bool_;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr int step = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? int8 : uint8) + step);
  } else if constexpr (std::is_same_v<T, Half>) {
    return float16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return bfloat16;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    return sizeof(T) == 8 ? complex64 : complex128;
  }
}

}  // namespace detail

/// A C++ type that an array can hold.
template <class T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::is_same_v<T, Half> ||
                  std::is_same_v<T, BFloat16> || (detail::ComplexNumber<T> && sizeof(T) <= 16);

template <Element T>
inline constexpr DType dtype_of = detail::find_dtype<T>();

}  // namespace hearth
