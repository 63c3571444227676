#pragma once

// Elementwise functions and operators, for Tensors, for DNDarrays and inside `fuse`. Operands
// broadcast, and numbers mix with any of the three. detail/op_list.hpp names the functions, and
// math_functions.hpp has more.
//
// On DNDarrays the result is cut like the first operand that is split along a full-length axis.
// The call is collective only if another operand is cut differently; operands never change.

#include <hearth/core/detail/operands.hpp>
#include <utility>

namespace hearth {

#define HEARTH_DEFINE_UNARY(function, op)                        \
  template <class X>                                             \
    requires detail::Operands<X>                                 \
  auto function(X&& x) {                                         \
    return detail::evaluate(detail::Op::op, std::forward<X>(x)); \
  }

#define HEARTH_DEFINE_BINARY(function, op)                                           \
  template <class A, class B>                                                        \
    requires detail::Operands<A, B>                                                  \
  auto function(A&& a, B&& b) {                                                      \
    return detail::evaluate(detail::Op::op, std::forward<A>(a), std::forward<B>(b)); \
  }

#define HEARTH_DEFINE_IN_PLACE(function, op)                                       \
  template <class A, class B>                                                      \
    requires(detail::Operands<A, B> && !detail::Number<A> && !detail::Is<A, Expr>) \
  const A& function(const A& target, B&& b) {                                      \
    detail::evaluate_into(detail::Op::op, target, std::forward<B>(b));             \
    return target;                                                                 \
  }

#define HEARTH_UNARY_FUNCTION(name, Functor) HEARTH_DEFINE_UNARY(name, name)
#define HEARTH_BINARY_FUNCTION(name, Functor) HEARTH_DEFINE_BINARY(name, name)
HEARTH_UNARY_OPS(HEARTH_UNARY_FUNCTION)
HEARTH_BINARY_OPS(HEARTH_BINARY_FUNCTION)

HEARTH_DEFINE_UNARY(operator-, negative)
HEARTH_DEFINE_UNARY(operator~, bitwise_invert)
HEARTH_DEFINE_BINARY(operator+, add)
HEARTH_DEFINE_BINARY(operator-, subtract)
HEARTH_DEFINE_BINARY(operator*, multiply)
HEARTH_DEFINE_BINARY(operator/, divide)
HEARTH_DEFINE_BINARY(operator%, remainder)
HEARTH_DEFINE_BINARY(operator&, bitwise_and)
HEARTH_DEFINE_BINARY(operator|, bitwise_or)
HEARTH_DEFINE_BINARY(operator^, bitwise_xor)
HEARTH_DEFINE_BINARY(operator<<, bitwise_left_shift)
HEARTH_DEFINE_BINARY(operator>>, bitwise_right_shift)
HEARTH_DEFINE_BINARY(operator==, equal)
HEARTH_DEFINE_BINARY(operator!=, not_equal)
HEARTH_DEFINE_BINARY(operator<, less)
HEARTH_DEFINE_BINARY(operator<=, less_equal)
HEARTH_DEFINE_BINARY(operator>, greater)
HEARTH_DEFINE_BINARY(operator>=, greater_equal)
HEARTH_DEFINE_IN_PLACE(operator+=, add)
HEARTH_DEFINE_IN_PLACE(operator-=, subtract)
HEARTH_DEFINE_IN_PLACE(operator*=, multiply)
HEARTH_DEFINE_IN_PLACE(operator/=, divide)
HEARTH_DEFINE_IN_PLACE(operator%=, remainder)
HEARTH_DEFINE_IN_PLACE(operator&=, bitwise_and)
HEARTH_DEFINE_IN_PLACE(operator|=, bitwise_or)
HEARTH_DEFINE_IN_PLACE(operator^=, bitwise_xor)
HEARTH_DEFINE_IN_PLACE(operator<<=, bitwise_left_shift)
HEARTH_DEFINE_IN_PLACE(operator>>=, bitwise_right_shift)

#undef HEARTH_UNARY_FUNCTION
#undef HEARTH_BINARY_FUNCTION
#undef HEARTH_DEFINE_UNARY
#undef HEARTH_DEFINE_BINARY
#undef HEARTH_DEFINE_IN_PLACE

/// `a` where the bool `condition` holds, and `b` elsewhere.
template <class C, class A, class B>
  requires detail::Operands<C, A, B>
auto where(C&& condition, A&& a, B&& b) {
  return detail::evaluate(detail::Op::where, std::forward<C>(condition), std::forward<A>(a),
                          std::forward<B>(b));
}

namespace detail {

template <class T>
auto fused_argument(const Operand<Expr>& operand) {
  if constexpr (Element<T>) {
    return std::get<Scalar>(operand).to<T>();
  } else {
    return std::get<std::conditional_t<Is<T, Scalar>, Scalar, Expr>>(operand);
  }
}

/// Calls `function` with the last of the arguments, one for each of `Ts`.
template <class... Ts, class Function>
Expr call_fused(const Function& function, std::span<Operand<Expr>> arguments) {
  const auto own = arguments.last(sizeof...(Ts));
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return function(fused_argument<std::remove_cvref_t<Ts>>(own[I])...);
  }(std::index_sequence_for<Ts...>());
}

}  // namespace detail

/// Evaluates an elementwise expression in one pass over memory, and its gradient in another:
///
///     auto z = fuse([](auto x, auto mean, auto var) { return (x - mean) * rsqrt(var + 1e-5); },
///                   x, mean, var);
///
/// `function` runs once, with an Expr for each array. Numbers, passed or captured, are arguments of
/// the kernel, so new values compile nothing. 16-bit floats are rounded only at the end.
template <class Function, class... Ts>
  requires detail::Operands<Ts...>
auto fuse(const Function& function, Ts&&... operands) {
  const auto trace = [&](auto arguments) { return detail::call_fused<Ts...>(function, arguments); };
  return detail::evaluate(detail::Formula("fuse", trace), std::forward<Ts>(operands)...);
}

/// `fuse` with the result stored in `out`, which is how any elementwise function takes one:
///
///     fuse_into(y, [](auto x) { return exp(x); }, x);
///
/// As with `+=`, `out` keeps its shape, dtype and cut, may overlap the operands, and refuses a
/// result of a higher kind.
template <class Array, class Function, class... Ts>
  requires(!detail::Is<Array, Expr> && detail::Operands<Array> && detail::OperandsOf<Array, Ts...>)
const Array& fuse_into(const Array& out, const Function& function, Ts&&... operands) {
  const auto trace = [&](auto arguments) { return detail::call_fused<Ts...>(function, arguments); };
  detail::evaluate_into(detail::Formula("fuse_into", trace), out, std::forward<Ts>(operands)...);
  return out;
}

}  // namespace hearth
