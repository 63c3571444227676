#include <algorithm>
#include <ostream>

#include "base/dispatch.hpp"

namespace hearth {
namespace {

DType promote_integers(DType a, DType b) {
  if (is_signed_integer(a) == is_signed_integer(b)) return std::max(a, b);
  const DType with_sign = std::min(a, b);
  const DType without_sign = std::max(a, b);
  if (without_sign == uint64) {
    detail::fail<TypeError>("no dtype holds both {} and {}; convert one with astype", a, b);
  }
  if (without_sign == uint32) return int64;
  return std::max(with_sign, without_sign == uint8 ? int16 : int32);
}

}  // namespace

DType result_type(DType a, DType b) {
  if (a == b) return a;
  if (is_integer(a) && is_integer(b)) return promote_integers(a, b);
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  if (low == float16 && high == bfloat16) return float32;
  if (low == float64 && high == complex64) return complex128;
  return high;
}

std::string to_string(DType dtype) {
  constexpr const char* names[] = {"bool",     "int8",    "int16",   "int32",     "int64",
                                   "uint8",    "uint16",  "uint32",  "uint64",    "float16",
                                   "bfloat16", "float32", "float64", "complex64", "complex128"};
  return names[static_cast<int>(dtype)];
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace hearth
