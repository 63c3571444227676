// The elementwise functions that are expressions of other ops. Each is still one pass over memory,
// and its derivative follows from theirs.

#include <cmath>
#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/math_functions.hpp>

#include "base/dispatch.hpp"
#include "tensor/map.hpp"
#include "tensor/trace.hpp"

namespace hearth::detail::composed {
namespace {

using ops::real_function;
using ops::math::ln2;
using ops::math::pi;
namespace kind = ops::kind;

std::array<Expr, 2> both(const char* op, ops::Signature signature, Arguments arguments) {
  return Trace::of(arguments).promote(op, signature, arguments);
}

Expr first(const char* op, ops::Signature signature, Arguments arguments) {
  return both(op, signature, arguments.first(1))[0];
}

/// -|a - b|, and 0 between equal infinities.
Expr negated_gap(Expr a, Expr b) {
  const Expr gap = a - b;
  return -abs(where(isnan(gap), 0, gap));
}

/// `side` is -1 for a lower bound and 1 for an upper one.
Expr bounded(Expr x, const Operand<Expr>& bound, int side) {
  // A number beyond all values of the dtype bounds nothing, and need not fit.
  if (const auto* number = std::get_if<Scalar>(&bound)) {
    const double reach = side * number->to<double>();
    if (reach > 0 && (std::isinf(reach) || !can_hold(x.dtype(), *number))) return x;
  }
  Operand<Expr> pair[] = {x, bound};
  const auto [value, limit] = both("clip", {kind::ordered}, pair);
  if (!is_floating(value.dtype())) return side < 0 ? maximum(value, limit) : minimum(value, limit);
  // A value on the bound keeps all of its gradient, where maximum would share it.
  return where((side < 0 ? value < limit : value > limit) | isnan(limit), limit, value);
}

Expr made_finite(Expr x, const NanToNumOptions& options) {
  const FloatInfo range = finfo(x);
  return where(isnan(x), options.nan,
               where(x > range.max, options.posinf.value_or(range.max),
                     where(x < range.min, options.neginf.value_or(range.min), x)));
}

}  // namespace

Expr positive(Arguments arguments) { return first("positive", {kind::number}, arguments); }

Expr reciprocal(Arguments arguments) {
  return 1 / first("reciprocal", ops::complex_function, arguments);
}

Expr degrees(Arguments arguments) {
  return first("degrees", real_function, arguments) * (180 / pi);
}

Expr radians(Arguments arguments) {
  return first("radians", real_function, arguments) * (pi / 180);
}

Expr angle(Arguments arguments) {
  const Expr z = first("angle", ops::complex_function, arguments);
  return is_complex(z.dtype()) ? atan2(imag(z), real(z)) : atan2(0, z);
}

Expr isposinf(Arguments arguments) {
  return first("isposinf", real_function, arguments) == INFINITY;
}

Expr isneginf(Arguments arguments) {
  return first("isneginf", real_function, arguments) == -INFINITY;
}

Expr integral_part(Arguments arguments) { return trunc(first("modf", real_function, arguments)); }

Expr fractional_part(Arguments arguments) {
  const Expr x = first("modf", real_function, arguments);
  // Taking x itself where it can keeps the slope at -0 from turning with the sign.
  return where(abs(x) < 1, x, copysign(where(isinf(x), 0, x - trunc(x)), x));
}

Expr lcm(Arguments arguments) {
  const auto [a, b] = both("lcm", {kind::integer}, arguments);
  return abs(floor_divide(a, gcd(a, b))) * abs(b);
}

Expr logaddexp(Arguments arguments) {
  const auto [a, b] = both("logaddexp", real_function, arguments);
  return maximum(a, b) + log1p(exp(negated_gap(a, b)));
}

Expr logaddexp2(Arguments arguments) {
  const auto [a, b] = both("logaddexp2", real_function, arguments);
  return maximum(a, b) + log1p(exp2(negated_gap(a, b))) / ln2;
}

Expr clip(Arguments arguments) {
  const Expr x = first("clip", {kind::ordered}, arguments);
  const DType dtype = x.dtype();
  const Expr result = bounded(bounded(x, arguments[1], -1), arguments[2], 1);
  if (result.dtype() == dtype || kind_of(result.dtype()) != kind_of(dtype)) return result;
  if (is_floating(dtype)) return result.astype(dtype);
  // A wider bound outside the range of the dtype would wrap around.
  return minimum(maximum(result, iinfo(dtype).min), iinfo(dtype).max).astype(dtype);
}

Expr isclose(Arguments arguments, const CloseOptions& options) {
  const auto [a, b] = both("isclose", {kind::any, ops::Gives::boolean}, arguments);
  return is_close(a, b, options);
}

Expr nan_to_num(Arguments arguments, const NanToNumOptions& options) {
  const Expr x = std::get<Expr>(arguments[0]);
  if (is_floating(x.dtype())) return made_finite(x, options);
  if (!is_complex(x.dtype())) return x;
  return evaluate(Op::join_parts, made_finite(real(x), options).astype(x.dtype()),
                  made_finite(imag(x), options));
}

}  // namespace hearth::detail::composed
