#include "array/property/functions.hpp"

#include <algorithm>
#include <hearth/core/math_functions.hpp>
#include <numbers>

namespace hearth::test::property {
namespace {

using enum Function::Trait;
using std::numbers::pi_v;

Whole magnitude(Whole x) { return x < 0 ? -x : x; }
Whole divisor_of(Whole a, Whole b) { return b == 0 ? magnitude(a) : divisor_of(b, a % b); }
Whole floored(Whole a, Whole b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

Whole power(Whole a, Whole b) {
  if (b < 0) return magnitude(a) == 1 ? power(a, -b) : 0;
  return b == 0 ? 1 : wrapping_product(power(wrapping_product(a, a), b / 2), b % 2 == 1 ? a : 1);
}

/// Arithmetic is done in double, since a float64 result would otherwise be rounded twice.
double narrow(Real x) { return static_cast<double>(x); }
std::complex<double> narrow(Number x) { return std::complex<double>(x); }

Value python_remainder(Real a, Real b) {
  const Real rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0, b);
  return (rest < 0) != (b < 0) ? narrow(rest) + narrow(b) : rest;
}

Value floored(Real a, Real b, DType dtype) {
  if (!std::isfinite(a) || std::isnan(b) || b == 0) return a / b;
  const Real rest = std::fmod(a, b);
  const Real quotient = std::rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(0, a / b);
  // A long quotient is rounded on the way, unless the division leaves nothing.
  const Real error = 2 * std::abs(quotient) * format_of(computed_in(dtype)).epsilon();
  return rest == 0 ? Value(narrow(a) / narrow(b)) : Value(quotient, error < 0.5 ? 0 : error + 1);
}

Value neighbour(Real a, Real b, DType dtype) {
  a = rounded(a, dtype);
  b = rounded(b, dtype);
  if (std::isnan(a) || std::isnan(b)) return not_a_number;
  if (a == b) return b;
  const Format& format = format_of(dtype);
  if (std::isinf(a)) return std::copysign(format.highest, a);
  const bool outwards = a == 0 || (a < b) == (a > 0);
  const Real step = format.spacing(outwards ? a : std::nextafter(a, Real{0}));
  const Real next = rounded(a < b ? a + step : a - step, dtype);
  return next == 0 ? std::copysign(0, a) : next;
}

Value chosen(Real a, Real b, bool first) {
  return {std::isnan(a) || (first && !std::isnan(b)) ? a : b, either_zero};
}

/// The logarithm of a sum of powers, whose error goes by the larger exponent.
Value log_of_sum(Real a, Real b, Real log_of_base, DType dtype) {
  if (std::isnan(a) || std::isnan(b)) return not_a_number;
  const Real larger = std::max(a, b);
  if (std::isinf(larger)) return larger;
  const Real rest = std::log1p(std::exp(-std::abs(a - b) * log_of_base)) / log_of_base;
  return {larger + rest, 8 * (std::abs(larger) + 1) * format_of(computed_in(dtype)).epsilon()};
}

/// The standard does not ask complex arithmetic to avoid overflow and underflow on the way.
Value if_moderate(Number result, Number a, Number b) {
  const auto is_moderate = [](Number x) {
    return x == Number(0) || (std::abs(x) > 1e-15L && std::abs(x) < 1e15L);
  };
  return is_moderate(a) && is_moderate(b) ? result : unspecified;
}

Value power(Number a, Number b, DType dtype) {
  if (b == Number(0)) return {1, either_zero};
  if (a == Number(0)) return b.real() > 0 ? Value(0, either_zero) : unspecified;
  const Real growth = std::abs(b) * (1 + std::abs(std::log(a)));
  if (!(growth < 500)) return unspecified;
  const Number result = std::exp(b * std::log(a));
  return {result, 4 * growth * std::abs(result) * format_of(dtype).epsilon()};
}

Number complex_expm1(Number z) {
  return std::abs(z) < 1 ? Real{2} * std::sinh(z / Real{2}) * std::exp(z / Real{2})
                         : std::exp(z) - Real{1};
}

Number complex_log1p(Number z) {
  return std::abs(z) < 0.5 ? Real{2} * std::atanh(z / (z + Real{2})) : std::log(z + Real{1});
}

template <class Call>
DNDarray call_with(Argument&& a, Argument&& b, const Call& call) {
  auto* left = std::get_if<DNDarray>(&a);
  auto* right = std::get_if<DNDarray>(&b);
  if (left == nullptr) return call(std::get<Scalar>(a), std::move(*right));
  if (right == nullptr) return call(std::move(*left), std::get<Scalar>(b));
  return call(std::move(*left), std::move(*right));
}

// clang-format off
#define UNARY(f) #f, 1, \
  [](Argument&& a, Argument&&) { return hearth::f(std::get<DNDarray>(std::move(a))); }, \
  [](Expr a, Expr) { return hearth::f(a); }
#define BINARY(f) #f, 2, \
  [](Argument&& a, Argument&& b) { \
    return call_with(std::move(a), std::move(b), [](auto x, auto y) { return hearth::f(std::move(x), std::move(y)); }); }, \
  [](Expr a, Expr b) { return hearth::f(a, b); }
#define OF(T) [[maybe_unused]] T a, [[maybe_unused]] T b
#define WHOLE(...) [](OF(Whole)) -> Whole { return __VA_ARGS__; }
#define REAL(...) [](OF(Real), [[maybe_unused]] DType dtype) -> Value { return __VA_ARGS__; }
#define COMPLEX(...) [](OF(Number), [[maybe_unused]] DType dtype) -> Value { return __VA_ARGS__; }
#define ORDERED(...) WHOLE(__VA_ARGS__), REAL(__VA_ARGS__), nullptr
#define ANY(...) WHOLE(__VA_ARGS__), REAL(__VA_ARGS__), COMPLEX(__VA_ARGS__)
// glibc's vector functions and CUDA's both promise 4 units in the last place.
#define ELEMENTARY(f) {UNARY(f), nullptr, REAL(std::f(a)), COMPLEX(std::f(a)), 4, 8}

const Function functions[] = {
  ELEMENTARY(acos), ELEMENTARY(acosh), ELEMENTARY(asin), ELEMENTARY(asinh), ELEMENTARY(atan),
  ELEMENTARY(atanh), ELEMENTARY(cos), ELEMENTARY(cosh), ELEMENTARY(exp), ELEMENTARY(log),
  ELEMENTARY(log10), ELEMENTARY(sin), ELEMENTARY(sinh), ELEMENTARY(tan), ELEMENTARY(tanh),
  {UNARY(exp2), nullptr, REAL(std::exp2(a)), nullptr, 4},
  {UNARY(expm1), nullptr, REAL(std::expm1(a)), COMPLEX(complex_expm1(a)), 4, 8},
  {UNARY(log1p), nullptr, REAL(std::log1p(a)), COMPLEX(complex_log1p(a)), 4, 8},
  {UNARY(log2), nullptr, REAL(std::log2(a)), COMPLEX(std::log(a) / std::log(Real{2})), 4, 8},
  {UNARY(sqrt), nullptr, REAL(std::sqrt(narrow(a))), COMPLEX(std::sqrt(a)), 0, 4},
  {UNARY(rsqrt), nullptr, REAL(1 / std::sqrt(a)), nullptr, 2},
  {UNARY(sigmoid), nullptr,
   REAL({1 / (1 + std::exp(-a)), format_of(computed_in(dtype)).smallest_normal}), nullptr, 6},
  {UNARY(reciprocal), nullptr, REAL(1 / narrow(a)), COMPLEX(if_moderate(Real{1} / a, a, a)), 0, 4},
  {UNARY(degrees), nullptr, REAL(a * 180 / pi_v<Real>), nullptr, 2},
  {UNARY(radians), nullptr, REAL(a * pi_v<Real> / 180), nullptr, 2},
  {UNARY(angle), nullptr, REAL(std::atan2(Real{0}, a)), COMPLEX(std::arg(a)), 4, 4, gives_real},
  {UNARY(abs), WHOLE(magnitude(a)), REAL(std::abs(a)), COMPLEX(std::abs(a)), 0, 4,
   takes_bool | gives_real},
  {UNARY(negative), ANY(-a)},
  {UNARY(positive), ANY(a)},
  {UNARY(conj), WHOLE(a), REAL(a), COMPLEX(std::conj(a))},
  {UNARY(real), WHOLE(a), REAL(a), COMPLEX(a.real()), 0, 0, gives_real},
  {UNARY(imag), nullptr, nullptr, COMPLEX(a.imag()), 0, 0, gives_real},
  {UNARY(square), WHOLE(wrapping_product(a, a)), REAL(narrow(a) * narrow(a)),
   COMPLEX(if_moderate(a * a, a, a)), 0, 2},
  {UNARY(sign), WHOLE(a == 0 ? 0 : a / magnitude(a)),
   REAL({std::isnan(a) || a == 0 ? a : std::copysign(1, a), either_zero}),
   COMPLEX(a == Number(0) ? Value(0, either_zero) : a / std::abs(a)), 0, 4},
  {UNARY(relu), WHOLE(a < 0 ? 0 : a), REAL(chosen(a, 0, a > 0)), nullptr},
  {UNARY(floor), WHOLE(a), REAL(std::floor(a)), nullptr},
  {UNARY(ceil), WHOLE(a), REAL(std::ceil(a)), nullptr},
  {UNARY(trunc), WHOLE(a), REAL(std::trunc(a)), nullptr},
  {UNARY(round), WHOLE(a), REAL(std::rint(a)),
   COMPLEX(Number(std::rint(a.real()), std::rint(a.imag())))},
  {UNARY(isnan), nullptr, REAL(std::isnan(a)), COMPLEX(is_nan(a)), 0, 0, gives_bool},
  {UNARY(isfinite), nullptr, REAL(std::isfinite(a)), COMPLEX(is_finite(a)), 0, 0, gives_bool},
  {UNARY(isinf), nullptr, REAL(std::isinf(a)),
   COMPLEX(std::isinf(a.real()) || std::isinf(a.imag())), 0, 0, gives_bool},
  {UNARY(isposinf), nullptr, REAL(a == infinity), nullptr, 0, 0, gives_bool},
  {UNARY(isneginf), nullptr, REAL(a == -infinity), nullptr, 0, 0, gives_bool},
  {UNARY(signbit), nullptr, REAL(std::isnan(a) ? unspecified : Value(std::signbit(a))), nullptr,
   0, 0, gives_bool},
  {UNARY(bitwise_invert), WHOLE(~a), nullptr, nullptr, 0, 0, takes_bool},
  {UNARY(logical_not), WHOLE(1 - a), nullptr, nullptr, 0, 0, reads_bool},

  {BINARY(add), WHOLE(a + b), REAL(narrow(a) + narrow(b)), COMPLEX(Number(narrow(a) + narrow(b))),
   0, 0, takes_bool},
  {BINARY(subtract), WHOLE(a - b), REAL(narrow(a) - narrow(b)),
   COMPLEX(Number(narrow(a) - narrow(b)))},
  {BINARY(multiply), WHOLE(wrapping_product(a, b)), REAL(narrow(a) * narrow(b)),
   COMPLEX(if_moderate(a * b, a, b)), 0, 2, takes_bool},
  {BINARY(divide), nullptr, REAL(narrow(a) / narrow(b)), COMPLEX(if_moderate(a / b, a, b)), 0, 4},
  {BINARY(pow), WHOLE(power(a, b)), REAL(std::pow(a, b)), COMPLEX(power(a, b, dtype)), 4, 8},
  {BINARY(floor_divide), WHOLE(b == 0 ? 0 : floored(a, b)), REAL(floored(a, b, dtype)), nullptr},
  {BINARY(remainder), WHOLE(b == 0 ? 0 : a - floored(a, b) * b), REAL(python_remainder(a, b)),
   nullptr},
  {BINARY(fmod), WHOLE(b == 0 ? 0 : a % b), REAL(std::fmod(a, b)), nullptr},
  {BINARY(gcd), WHOLE(divisor_of(a, b)), nullptr, nullptr},
  {BINARY(lcm), WHOLE(a == 0 ? 0 : wrapping_product(magnitude(a) / divisor_of(a, b), magnitude(b))),
   nullptr, nullptr},
  {BINARY(maximum), WHOLE(a > b ? a : b), REAL(chosen(a, b, a > b)), nullptr, 0, 0, takes_bool},
  {BINARY(minimum), WHOLE(a < b ? a : b), REAL(chosen(a, b, a < b)), nullptr, 0, 0, takes_bool},
  {BINARY(atan2), nullptr, REAL(std::atan2(a, b)), nullptr, 4},
  {BINARY(hypot), nullptr, REAL(std::hypot(a, b)), nullptr, 4},
  {BINARY(copysign), nullptr, REAL(std::isnan(b) ? unspecified : std::copysign(a, b)), nullptr},
  {BINARY(nextafter), nullptr, REAL(neighbour(a, b, dtype)), nullptr},
  {BINARY(logaddexp), nullptr, REAL(log_of_sum(a, b, 1, dtype)), nullptr},
  {BINARY(logaddexp2), nullptr, REAL(log_of_sum(a, b, std::log(Real{2}), dtype)), nullptr},
  {BINARY(equal), ANY(a == b), 0, 0, takes_bool | gives_bool},
  {BINARY(not_equal), ANY(a != b), 0, 0, takes_bool | gives_bool},
  {BINARY(less), ORDERED(a < b), 0, 0, takes_bool | gives_bool},
  {BINARY(less_equal), ORDERED(a <= b), 0, 0, takes_bool | gives_bool},
  {BINARY(greater), ORDERED(a > b), 0, 0, takes_bool | gives_bool},
  {BINARY(greater_equal), ORDERED(a >= b), 0, 0, takes_bool | gives_bool},
  {BINARY(bitwise_and), WHOLE(a & b), nullptr, nullptr, 0, 0, takes_bool},
  {BINARY(bitwise_or), WHOLE(a | b), nullptr, nullptr, 0, 0, takes_bool},
  {BINARY(bitwise_xor), WHOLE(a ^ b), nullptr, nullptr, 0, 0, takes_bool},
  {BINARY(bitwise_left_shift), WHOLE(b < 0 || b > 63 ? 0 : wrapping_product(a, Whole{1} << b)),
   nullptr, nullptr},
  {BINARY(bitwise_right_shift), WHOLE(a >> (b < 0 || b > 64 ? 64 : b)), nullptr, nullptr},
  {BINARY(logical_and), WHOLE(a & b), nullptr, nullptr, 0, 0, reads_bool},
  {BINARY(logical_or), WHOLE(a | b), nullptr, nullptr, 0, 0, reads_bool},
  {BINARY(logical_xor), WHOLE(a ^ b), nullptr, nullptr, 0, 0, reads_bool},
};
// clang-format on

#undef UNARY
#undef BINARY
#undef OF
#undef WHOLE
#undef REAL
#undef COMPLEX
#undef ORDERED
#undef ANY
#undef ELEMENTARY

}  // namespace

std::span<const Function> all_functions() { return functions; }

const Function& function_named(std::string_view name) {
  return *std::find_if(std::begin(functions), std::end(functions),
                       [&](const Function& function) { return function.name == name; });
}

}  // namespace hearth::test::property
