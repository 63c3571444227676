#pragma once

// The elementwise functions that are expressions of those in elementwise.hpp, and so need no loops
// of their own. They take the same operands, and are cut and collective in the same way.

#include <hearth/core/elementwise.hpp>
#include <hearth/core/reduction_options.hpp>
#include <limits>

#define HEARTH_COMPOSED_UNARY(X) \
  X(angle) X(degrees) X(isneginf) X(isposinf) X(positive) X(radians) X(reciprocal)
#define HEARTH_COMPOSED_BINARY(X) X(lcm) X(logaddexp) X(logaddexp2)

namespace hearth {

/// What `nan_to_num` puts in place of each. An infinity becomes the nearest finite value by
/// default.
struct NanToNumOptions {
  double nan = 0;
  std::optional<double> posinf = std::nullopt;
  std::optional<double> neginf = std::nullopt;
};

namespace detail::composed {

using Arguments = std::span<Operand<Expr>>;

#define HEARTH_DECLARE(name) Expr name(Arguments arguments);
HEARTH_COMPOSED_UNARY(HEARTH_DECLARE)
HEARTH_COMPOSED_BINARY(HEARTH_DECLARE)
#undef HEARTH_DECLARE
Expr clip(Arguments arguments);
Expr fractional_part(Arguments arguments);
Expr integral_part(Arguments arguments);
Expr isclose(Arguments arguments, const CloseOptions& options);
Expr nan_to_num(Arguments arguments, const NanToNumOptions& options);

}  // namespace detail::composed

#define HEARTH_DEFINE_UNARY(name)                                                                 \
  template <class X>                                                                              \
    requires detail::Operands<X>                                                                  \
  auto name(X&& x) {                                                                              \
    return detail::evaluate(detail::Formula(#name, &detail::composed::name), std::forward<X>(x)); \
  }

#define HEARTH_DEFINE_BINARY(name)                                                               \
  template <class A, class B>                                                                    \
    requires detail::Operands<A, B>                                                              \
  auto name(A&& a, B&& b) {                                                                      \
    return detail::evaluate(detail::Formula(#name, &detail::composed::name), std::forward<A>(a), \
                            std::forward<B>(b));                                                 \
  }

HEARTH_COMPOSED_UNARY(HEARTH_DEFINE_UNARY)
HEARTH_COMPOSED_BINARY(HEARTH_DEFINE_BINARY)

#undef HEARTH_DEFINE_UNARY
#undef HEARTH_DEFINE_BINARY
#undef HEARTH_COMPOSED_UNARY
#undef HEARTH_COMPOSED_BINARY

template <class X>
  requires detail::Operands<X>
auto operator+(X&& x) {
  return positive(std::forward<X>(x));
}

/// Whether each |a - b| <= atol + rtol * |b|. An infinity is close only to itself.
template <class A, class B>
  requires detail::Operands<A, B>
auto isclose(A&& a, B&& b, const CloseOptions& options = {}) {
  const auto close = [&](auto arguments) { return detail::composed::isclose(arguments, options); };
  return detail::evaluate(detail::Formula("isclose", close), std::forward<A>(a),
                          std::forward<B>(b));
}

/// Replaces NaN and the infinities, in each part of a complex number.
template <class X>
  requires detail::Operands<X>
auto nan_to_num(X&& x, const NanToNumOptions& options = {}) {
  const auto finite = [&](auto arguments) {
    return detail::composed::nan_to_num(arguments, options);
  };
  return detail::evaluate(detail::Formula("nan_to_num", finite), std::forward<X>(x));
}

/// The fractional and the integral part, both floating and with the sign of `x`.
template <class X>
  requires detail::Operands<X>
std::pair<X, X> modf(const X& x) {
  return {detail::evaluate(detail::Formula("modf", &detail::composed::fractional_part), x),
          detail::evaluate(detail::Formula("modf", &detail::composed::integral_part), x)};
}

namespace detail {

template <class T>
using Bound = std::conditional_t<Is<T, std::nullopt_t>, double, T&&>;

template <class T>
Bound<T> bound_or(T&& bound, double absent) {
  if constexpr (Is<T, std::nullopt_t>) {
    return absent;
  } else {
    return std::forward<T>(bound);
  }
}

}  // namespace detail

/// `x` held between two bounds, each an array, a number or `std::nullopt`. NaN in any of the three
/// passes on. The dtype is that of `x`, unless a bound is of a higher kind.
template <class X, class Min, class Max = const std::nullopt_t&>
  requires(!detail::Number<X> && detail::Operands<X, detail::Bound<Min>, detail::Bound<Max>>)
auto clip(X&& x, Min&& min, Max&& max = std::nullopt) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return detail::evaluate(detail::Formula("clip", &detail::composed::clip), std::forward<X>(x),
                          detail::bound_or(std::forward<Min>(min), -infinity),
                          detail::bound_or(std::forward<Max>(max), infinity));
}

}  // namespace hearth
