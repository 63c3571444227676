#include <algorithm>
#include <cmath>
#include <hearth/core/dtype_functions.hpp>

#include "base/dispatch.hpp"

namespace hearth {
namespace {

FloatInfo binary_format(DType dtype, int fraction_bits, int max_exponent) {
  const double eps = std::ldexp(1.0, -fraction_bits);
  const double max = std::ldexp(2 - eps, max_exponent);
  return {8 * itemsize(dtype), eps, max, -max, std::ldexp(1.0, 1 - max_exponent), dtype};
}

}  // namespace

DType detail::promote_with_number(DType dtype, const Scalar& number) {
  if (kind_of(number.dtype()) <= kind_of(dtype)) return dtype;
  return result_type(dtype, number.default_dtype());
}

DType detail::promote_all(std::initializer_list<Promotable> operands) {
  // From the highest on, so that uint64 and a signed integer do not meet beside a float.
  DType common = bool_;
  for (const Promotable& operand : operands) {
    if (const auto* dtype = std::get_if<DType>(&operand)) common = std::max(common, *dtype);
  }
  for (const Promotable& operand : operands) {
    if (const auto* dtype = std::get_if<DType>(&operand)) common = result_type(common, *dtype);
  }
  for (const Promotable& operand : operands) {
    if (const auto* number = std::get_if<Scalar>(&operand)) {
      common = promote_with_number(common, *number);
    }
  }
  return common;
}

bool can_cast(DType from, DType to) {
  if (from == to || from == bool_) return true;
  if (to < from && !is_unsigned_integer(from)) return false;
  if (!is_integer(from)) return result_type(from, to) == to;
  if (is_signed_integer(from) && is_unsigned_integer(to)) return false;
  const DType real = detail::real_dtype(to);
  return real == float64 || itemsize(real) > itemsize(from);
}

FloatInfo finfo(DType dtype) {
  switch (detail::real_dtype(dtype)) {
    case float16: return binary_format(float16, 10, 15);
    case bfloat16: return binary_format(bfloat16, 7, 127);
    case float32: return binary_format(float32, 23, 127);
    case float64: return binary_format(float64, 52, 1023);
    default: detail::fail<TypeError>("finfo: {} is neither floating nor complex", dtype);
  }
}

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype)) detail::fail<TypeError>("iinfo: {} is not an integer dtype", dtype);
  const int bits = 8 * itemsize(dtype);
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - bits);
  if (is_unsigned_integer(dtype)) return {bits, ones, 0, dtype};
  return {bits, ones / 2, -static_cast<std::int64_t>(ones / 2) - 1, dtype};
}

bool isdtype(DType dtype, const DTypeKind& kind) {
  if (const auto* exact = std::get_if<DType>(&kind)) return dtype == *exact;
  const auto name = std::get<std::string_view>(kind);
  if (name == "bool") return dtype == bool_;
  if (name == "signed integer") return is_signed_integer(dtype);
  if (name == "unsigned integer") return is_unsigned_integer(dtype);
  if (name == "integral") return is_integer(dtype);
  if (name == "real floating") return is_floating(dtype);
  if (name == "complex floating") return is_complex(dtype);
  if (name == "numeric") return dtype != bool_;
  detail::fail<ValueError>(
      "isdtype: \"{}\" is none of bool, signed integer, unsigned integer, integral, real floating, "
      "complex floating and numeric",
      name);
}

bool isdtype(DType dtype, std::initializer_list<DTypeKind> kinds) {
  // Asks them all, so that a misspelt kind is an error for every dtype.
  return std::count_if(kinds.begin(), kinds.end(),
                       [&](const DTypeKind& kind) { return isdtype(dtype, kind); }) > 0;
}

Tensor astype(const Tensor& x, DType dtype, const AsTypeOptions& options) {
  const Tensor result = x.astype(dtype).to(options.device.value_or(x.device()));
  return options.copy && result.is(x) ? x.clone() : result;
}

}  // namespace hearth
