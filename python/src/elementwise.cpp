// Elementwise functions, of DNDarrays, Tensors or the expressions inside `fuse`.

#include <hearth/core/math_functions.hpp>

#include "casters.hpp"

namespace hearth::python {
namespace {

using detail::Formula;
using detail::Op;
using detail::Operand;

/// An Expr points into its trace, which ends with the call of `fuse` that it was made in.
struct HeldExpr {
  Expr expr;
  std::uint64_t trace;
};

thread_local std::uint64_t open_trace = 0;

const Expr& checked(const HeldExpr& held) {
  if (held.trace != open_trace) throw ValueError("fuse: an operand is used outside its function");
  return held.expr;
}

/// An op, or an expression of ops.
struct Operation {
  using Composed = std::function<Expr(detail::composed::Arguments)>;

  Formula formula() const { return composed ? Formula(name, composed) : Formula(op); }

  Op op = Op::input;
  const char* name = nullptr;
  Composed composed = nullptr;
};

/// False unless each is a number or an `Array`, and one is the latter.
template <class Array>
bool load_operands(const nb::args& arguments, std::vector<Operand<Array>>& operands) {
  bool has_array = false;
  for (const nb::handle argument : arguments) {
    const HeldArray* held = held_array(argument);
    if (Scalar number; held == nullptr && load(argument, number)) {
      operands.emplace_back(number);
      continue;
    }
    has_array = true;
    if constexpr (std::is_same_v<Array, Expr>) {
      if (!nb::isinstance<HeldExpr>(argument)) return false;
      operands.emplace_back(checked(nb::cast<const HeldExpr&>(argument)));
    } else if (held == nullptr || held->is_tensor() != std::is_same_v<Array, Tensor>) {
      return false;
    } else if constexpr (std::is_same_v<Array, Tensor>) {
      operands.emplace_back(held->local());
    } else {
      operands.emplace_back(held->array());
    }
  }
  return has_array;
}

template <class Array>
nb::object evaluate_as(const Formula& formula, const nb::args& arguments, bool in_place) {
  std::vector<Operand<Array>> operands;
  if (!load_operands(arguments, operands)) return {};
  if constexpr (std::is_same_v<Array, Expr>) {
    return nb::cast(HeldExpr{detail::map(formula, operands), open_trace});
  } else {
    Array result;
    {
      const Unlocked scope;
      if (in_place) {
        detail::map_into(formula, operands);
      } else {
        result = detail::map(formula, operands);
      }
    }
    return in_place ? nb::object(arguments[0]) : to_python(result);
  }
}

/// NotImplemented if the operands are not of one kind. In place, the first is the target.
nb::object evaluate(const Formula& formula, const nb::args& arguments, bool in_place = false) {
  nb::object result = evaluate_as<DNDarray>(formula, arguments, in_place);
  if (!result) result = evaluate_as<Tensor>(formula, arguments, in_place);
  if (!result && !in_place) result = evaluate_as<Expr>(formula, arguments, false);
  return result ? result : nb::not_implemented();
}

nb::object fuse_callable(const nb::callable& function, const nb::args& arguments) {
  const auto trace = [&](std::span<Operand<Expr>> operands) {
    const nb::gil_scoped_acquire locked;
    static std::uint64_t traces = 0;
    const struct Scope {
      std::uint64_t outer = std::exchange(open_trace, ++traces);
      ~Scope() { open_trace = outer; }
    } scope;
    nb::list given;
    for (const Operand<Expr>& operand : operands) {
      const auto* expr = std::get_if<Expr>(&operand);
      given.append(expr != nullptr ? nb::cast(HeldExpr{*expr, open_trace})
                                   : to_python(std::get<Scalar>(operand)));
    }
    const nb::object result = function(*given);
    if (!nb::isinstance<HeldExpr>(result)) {
      throw TypeError("fuse: the function must return an elementwise expression of its arrays");
    }
    return checked(nb::cast<const HeldExpr&>(result));
  };
  return evaluate(Formula("fuse", trace), arguments);
}

nb::dict operations() {
  namespace composed = detail::composed;
  nb::dict table;
#define HEARTH_OPERATION(name, Functor) table[#name] = Operation{Op::name};
  HEARTH_UNARY_OPS(HEARTH_OPERATION)
  HEARTH_BINARY_OPS(HEARTH_OPERATION)
  HEARTH_OPERATION(where, Where)
#undef HEARTH_OPERATION
  const std::pair<const char*, Expr (*)(composed::Arguments)> expressions[] = {
      {"angle", composed::angle},
      {"clip", composed::clip},
      {"degrees", composed::degrees},
      {"fractional_part", composed::fractional_part},
      {"integral_part", composed::integral_part},
      {"isneginf", composed::isneginf},
      {"isposinf", composed::isposinf},
      {"lcm", composed::lcm},
      {"logaddexp", composed::logaddexp},
      {"logaddexp2", composed::logaddexp2},
      {"positive", composed::positive},
      {"radians", composed::radians},
      {"reciprocal", composed::reciprocal}};
  for (const auto& [name, function] : expressions) table[name] = Operation{{}, name, function};
  return table;
}

HEARTH_BINDINGS(elementwise, "", m) {
  using Limit = std::optional<double>;
  nb::class_<HeldExpr>(m, "Expr")
      .def_prop_ro("dtype", [](const HeldExpr& x) { return x.expr.dtype(); })
      .def("__bool__",
           [](const HeldExpr& /*x*/) -> bool {
             throw TypeError("fuse: an expression has no truth value; use `where`");
           })
      .def("astype", [](const HeldExpr& x, DType dtype) {
        return HeldExpr{checked(x).astype(dtype), x.trace};
      });
  nb::class_<Operation>(m, "Operation")
      .def("apply",
           [](const Operation& operation, const nb::args& operands) {
             return evaluate(operation.formula(), operands);
           })
      .def("consume",
           [](const Operation& operation, HeldArray& temporary) {
             Tensor operand = temporary.release();
             const Unlocked scope;
             return detail::evaluate(operation.formula(), std::move(operand));
           })
      .def("apply_in_place", [](const Operation& operation, const nb::args& operands) {
        return evaluate(operation.formula(), operands, true);
      });
  m.attr("operations") = operations();
  m.def("fuse", fuse_callable);
  m.def("closeness", [](double rtol, double atol, bool equal_nan) {
    return Operation{{}, "isclose", [=](auto arguments) {
                       return detail::composed::isclose(arguments, {rtol, atol, equal_nan});
                     }};
  });
  m.def("replacement", [](double nan, Limit posinf, Limit neginf) {
    return Operation{{}, "nan_to_num", [=](auto arguments) {
                       return detail::composed::nan_to_num(arguments, {nan, posinf, neginf});
                     }};
  });
}

}  // namespace
}  // namespace hearth::python
