#include <cmath>
#include <hearth/core/random.hpp>
#include <numbers>

#include "array/factory.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "random/streams.hpp"
#include "tensor/map.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::random {
namespace {

using detail::fail;

/// A value for each position of the stream with the given key.
using Distribution = std::function<Expr(std::uint64_t key, Expr position)>;

/// An element that needs more than 64 bits finds the rest this far on, where no stream gets.
constexpr Index second_word = Index{1} << 62;
constexpr std::uint64_t low_half = 0xffffffff;

Expr bits_at(std::uint64_t key, Expr position) {
  return detail::random_bits(key, position.astype(uint64));
}

double rounded(double value, DType dtype) {
  std::uint64_t bits = 0;
  detail::store_scalar(value, dtype, &bits);
  return detail::load_scalar(dtype, &bits).to<double>();
}

/// The largest value of the floating `dtype` below `limit`, which is one of its values.
double value_below(double limit, DType dtype) {
  std::uint64_t bits = 0;
  detail::store_scalar(limit == 0 ? -0.0 : limit, dtype, &bits);
  bits = limit > 0 ? bits - 1 : bits + 1;
  return detail::load_scalar(dtype, &bits).to<double>();
}

void check_floating(const char* op, DType dtype) {
  if (!is_floating(dtype)) {
    fail<TypeError>("{}: expected a real floating dtype, got {}; randint draws integers", op,
                    dtype);
  }
}

Distribution uniform_between(const char* op, double low, double high, DType dtype) {
  check_floating(op, dtype);
  const DType wide = detail::compute_dtype(dtype);
  const double first = rounded(low, dtype);
  const double limit = rounded(high, dtype);
  if (low > high || !std::isfinite(rounded(limit - first, wide))) {
    fail<ValueError>("{}: expected low <= high and a range that is finite in {}, got {} and {}", op,
                     dtype, low, high);
  }
  // Scaling can round up to the limit itself.
  const double last = first == limit ? first : value_below(limit, dtype);
  return [=](std::uint64_t key, Expr position) {
    return minimum(detail::uniform(key, position, wide) * (limit - first) + first, last);
  };
}

/// By the Box-Muller transform, which unlike rejection takes a fixed number of bits.
Distribution normal_around(const char* op, double mean, double stddev, DType dtype) {
  check_floating(op, dtype);
  if (!std::isfinite(mean) || !std::isfinite(stddev) || stddev < 0) {
    fail<ValueError>("{}: expected a finite mean and a finite deviation >= 0, got {} and {}", op,
                     mean, stddev);
  }
  return [=](std::uint64_t key, Expr position) {
    Expr tail;  // In (0, 1].
    Expr turn;
    if (dtype == float64) {
      tail = 1 - detail::uniform(key, position, float64);
      turn = detail::uniform(key, position + second_word, float64);
    } else {
      const Expr bits = bits_at(key, position);
      tail = (bitwise_right_shift(bits, 33).astype(int32).astype(float32) + 0.5) * 0x1p-31;
      turn = (bits & 0xffffff).astype(int32).astype(float32) * 0x1p-24;
    }
    return sqrt(-2 * log(tail)) * cos(2 * std::numbers::pi * turn) * stddev + mean;
  };
}

/// The upper 64 bits of the product.
Expr multiply_high(Expr a, std::uint64_t b) {
  const auto upper = [](Expr x) { return bitwise_right_shift(x, 32); };
  const Expr a_low = a & low_half;
  const Expr a_high = upper(a);
  const Expr middle = a_high * (b & low_half) + upper(a_low * (b & low_half));
  if (b <= low_half) return upper(middle);
  return a_high * (b >> 32U) + upper(middle) + upper(a_low * (b >> 32U) + (middle & low_half));
}

/// Scales a random fraction that has at least 32 bits more than the range, so that no value is
/// likelier than another by more than 2^-32 of its probability.
Distribution integers_between(Index low, Index high, DType dtype) {
  if (!is_integer(dtype) && dtype != bool_) {
    fail<TypeError>("randint: expected an integer dtype, got {}; uniform draws floats", dtype);
  }
  if (low >= high) fail<ValueError>("randint: expected low < high, got {} and {}", low, high);
  detail::check_fits("randint", low, dtype);
  detail::check_fits("randint", high - 1, dtype);
  const auto first = static_cast<std::uint64_t>(low);
  const std::uint64_t range = static_cast<std::uint64_t>(high) - first;
  return [=](std::uint64_t key, Expr position) {
    const Expr bits = bits_at(key, position);
    Expr step = multiply_high(bits, range);
    if (range > low_half) {
      const Expr rest = bits * range;
      const Expr carry = rest + multiply_high(bits_at(key, position + second_word), range) < rest;
      step = step + carry.astype(uint64);
    }
    return step + first;
  };
}

DNDarray draw_array(const char* op, const Shape& shape, const ArrayOptions& options, DType dtype,
                    const Distribution& distribution) {
  DNDarray result = detail::allocate(op, shape, options, dtype);
  const detail::Draw draw = detail::reserve_shared(result.size(), result.comm());
  detail::generate(result, draw.positions(result.shape()),
                   [&](Expr position) { return distribution(draw.key, position); });
  return result;
}

const Tensor& draw_into(const Tensor& x, const Distribution& distribution) {
  const detail::Draw draw = detail::reserve_shared(x.size());
  detail::generate(x.detach(), draw.positions(x.shape()),
                   [&](Expr position) { return distribution(draw.key, position); });
  detail::mark_modified(x);
  return x;
}

DNDarray draw_uniform(const char* op, double low, double high, const Shape& shape,
                      const ArrayOptions& options) {
  const DType dtype = options.dtype.value_or(float32);
  return draw_array(op, shape, options, dtype, uniform_between(op, low, high, dtype));
}

DNDarray draw_normal(const char* op, double mean, double stddev, const Shape& shape,
                     const ArrayOptions& options) {
  const DType dtype = options.dtype.value_or(float32);
  return draw_array(op, shape, options, dtype, normal_around(op, mean, stddev, dtype));
}

}  // namespace

DNDarray rand(const Shape& shape, const ArrayOptions& options) {
  return draw_uniform("rand", 0, 1, shape, options);
}

DNDarray uniform(double low, double high, const Shape& shape, const ArrayOptions& options) {
  return draw_uniform("uniform", low, high, shape, options);
}

DNDarray randn(const Shape& shape, const ArrayOptions& options) {
  return draw_normal("randn", 0, 1, shape, options);
}

DNDarray normal(double mean, double stddev, const Shape& shape, const ArrayOptions& options) {
  return draw_normal("normal", mean, stddev, shape, options);
}

DNDarray randint(Index low, Index high, const Shape& shape, const ArrayOptions& options) {
  const DType dtype = options.dtype.value_or(int64);
  return draw_array("randint", shape, options, dtype, integers_between(low, high, dtype));
}

const Tensor& uniform_(const Tensor& x, double low, double high) {
  return draw_into(x, uniform_between("uniform_", low, high, x.dtype()));
}

const Tensor& normal_(const Tensor& x, double mean, double stddev) {
  return draw_into(x, normal_around("normal_", mean, stddev, x.dtype()));
}

}  // namespace hearth::random
