#pragma once

#include <hearth/core/detail/op_list.hpp>
#include <hearth/core/tensor.hpp>
#include <span>
#include <variant>

namespace hearth {

class DNDarray;

namespace detail {
class Trace;
}

/// What stands for an array inside `fuse`: operations on it are recorded, not run.
class Expr {
 public:
  Expr() = default;

  DType dtype() const { return dtype_; }
  Expr astype(DType dtype) const;

 private:
  friend class detail::Trace;

  Expr(detail::Trace* trace, int value, DType dtype)
      : trace_(trace), value_(value), dtype_(dtype) {}

  detail::Trace* trace_ = nullptr;
  int value_ = 0;
  DType dtype_ = float32;
};

namespace detail {

template <class T, class Array>
concept Is = std::is_same_v<std::remove_cvref_t<T>, Array>;

template <class T>
concept Number = Element<std::remove_cvref_t<T>> || Is<T, Scalar>;

/// At least one `Array`, and otherwise numbers.
template <class Array, class... Ts>
concept OperandsOf = (Is<Ts, Array> || ...) && ((Is<Ts, Array> || Number<Ts>)&&...);

template <class... Ts>
concept Operands =
    OperandsOf<Tensor, Ts...> || OperandsOf<DNDarray, Ts...> || OperandsOf<Expr, Ts...>;

template <class... Ts>
using ArrayOf = std::conditional_t<(Is<Ts, Tensor> || ...), Tensor,
                                   std::conditional_t<(Is<Ts, Expr> || ...), Expr, DNDarray>>;

/// Held by value, so that a temporary arrives as the only owner of its buffer and can donate it.
template <class Array>
using Operand = std::variant<Scalar, Array>;

/// An elementwise function of operands, by reference: one op, or a user's lambda.
class Formula {
 public:
  Formula(Op op) : op_(op) {}

  template <class Function>
  Formula(const char* name, const Function& function)
      : name_(name), function_(&function), call_([](const void* f, std::span<Operand<Expr>> args) {
          return (*static_cast<const Function*>(f))(args);
        }) {}

  const char* name() const;
  Expr operator()(std::span<Operand<Expr>> operands) const;

 private:
  Op op_ = Op::input;
  const char* name_ = nullptr;
  const void* function_ = nullptr;
  Expr (*call_)(const void*, std::span<Operand<Expr>>) = nullptr;
};

// The map driver. It may move from the operands. In the `_into` form, operand 0 is also the target.
Expr map(const Formula& formula, std::span<Operand<Expr>> operands);
Tensor map(const Formula& formula, std::span<Operand<Tensor>> operands);
DNDarray map(const Formula& formula, std::span<Operand<DNDarray>> operands);
void map_into(const Formula& formula, std::span<Operand<Tensor>> operands);
void map_into(const Formula& formula, std::span<Operand<DNDarray>> operands);

template <class... Ts>
ArrayOf<Ts...> evaluate(const Formula& formula, Ts&&... operands) {
  using Held = Operand<ArrayOf<Ts...>>;
  Held held[] = {Held(std::forward<Ts>(operands))...};
  return map(formula, std::span<Held>(held));
}

template <class Array, class... Ts>
void evaluate_into(const Formula& formula, const Array& target, Ts&&... operands) {
  Operand<Array> held[] = {Operand<Array>(target), Operand<Array>(std::forward<Ts>(operands))...};
  map_into(formula, std::span<Operand<Array>>(held));
}

}  // namespace detail
}  // namespace hearth
