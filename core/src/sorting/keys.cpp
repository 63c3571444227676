#include "sorting/keys.hpp"

#include <hearth/core/elementwise.hpp>
#include <limits>

#include "base/check.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

/// The dtype whose bits become the key. No kernel sorts single bytes.
DType widened(DType dtype) {
  if (itemsize(dtype) > 1) return dtype;
  return dtype == int8 ? int16 : uint16;
}

DType key_dtype(DType dtype) {
  if (itemsize(dtype) == 8) return uint64;
  return itemsize(dtype) == 4 ? uint32 : uint16;
}

Tensor reinterpreted(const Tensor& x, DType dtype) {
  return make_tensor(impl(x).storage, x.raw_data(), x.shape(), x.strides(), dtype, x.device());
}

std::uint64_t sign_bit(DType dtype) { return std::uint64_t{1} << (8 * itemsize(dtype) - 1); }

std::uint64_t bits_of(double value, DType dtype) {
  std::uint64_t bits = 0;
  store_scalar(value, dtype, &bits);
  return bits;
}

std::uint64_t infinity_bits(DType dtype) {
  return bits_of(std::numeric_limits<double>::infinity(), dtype);
}

/// -inf gets the key 0, so a NaN with a sign wraps round to the top, beside those without.
Expr float_key(Expr bits, DType dtype, bool lossless) {
  const std::uint64_t sign = sign_bit(dtype);
  const std::uint64_t infinity = infinity_bits(dtype);
  const Expr size = bits & (sign - 1);
  const Expr key =
      where(lossless ? bits >= sign : bits > sign, infinity - size, size + (infinity + 1));
  if (lossless) return key;
  const std::uint64_t nan = bits_of(std::numeric_limits<double>::quiet_NaN(), dtype) & (sign - 1);
  return where(size > infinity, nan + infinity + 1, key);
}

Expr float_bits(Expr key, DType dtype) {
  const std::uint64_t sign = sign_bit(dtype);
  const std::uint64_t infinity = infinity_bits(dtype);
  const Expr size = key - (infinity + 1);
  return where(size < sign, size, (infinity - key) | sign);
}

/// Its own inverse.
Expr integer_key(Expr bits, DType dtype) {
  return bits ^ (is_signed_integer(dtype) ? sign_bit(dtype) : 0);
}

}  // namespace

void check_ordered(const char* op, DType dtype) {
  if (is_complex(dtype)) {
    fail<TypeError>("{}: {} has no order; take `real` or `abs` first", op, dtype);
  }
}

DType comparison_dtype(const char* op, DType a, DType b) {
  if ((a == uint64 && is_signed_integer(b)) || (b == uint64 && is_signed_integer(a))) {
    fail<TypeError>("{}: {} and {} have no common dtype; convert one with astype", op, a, b);
  }
  const DType common = result_type(a, b);
  if (is_integer(common) || (!is_integer(a) && !is_integer(b))) return common;
  return is_complex(common) ? complex128 : float64;
}

Tensor to_keys(const Tensor& x, KeyCoding coding) {
  const DType dtype = widened(x.dtype());
  const auto encode = [&](Expr bits) {
    const Expr key =
        is_floating(dtype) ? float_key(bits, dtype, coding.lossless) : integer_key(bits, dtype);
    return coding.descending ? ~key : key;
  };
  Tensor bits = reinterpreted(x.detach().astype(dtype), key_dtype(dtype));
  return fuse(encode, std::move(bits)).contiguous();
}

Tensor from_keys(Tensor keys, DType dtype, KeyCoding coding) {
  const DType wide = widened(dtype);
  const auto decode = [&](Expr coded) {
    const Expr key = coding.descending ? ~coded : coded;
    return is_floating(wide) ? float_bits(key, wide) : integer_key(key, wide);
  };
  return reinterpreted(fuse(decode, std::move(keys)), wide).astype(dtype);
}

}  // namespace hearth::detail
