#include "tensor/derivative.hpp"

#include "backend/portable/binary_ops.hpp"
#include "backend/portable/unary_ops.hpp"
#include "base/check.hpp"

namespace hearth {

/// Rules find the functions that they call through Expr's namespace, and this one is not public.
static Expr gate(Expr a, Expr b) { return detail::evaluate(detail::Op::gate, a, b); }

}  // namespace hearth

namespace hearth::detail {
namespace {

/// The gradient for operand number `which`, or none where the derivative is 0.
template <class Functor>
std::optional<Expr> rule_of(int which, Expr a, Expr b, Expr y, Expr dy) {
  if constexpr (requires { &Functor::template grad<Expr>; }) {
    return Functor::grad(a, y, dy);
  } else if constexpr (requires { &Functor::template grad_b<Expr>; }) {
    return which == 0 ? Functor::grad_a(a, b, y, dy) : Functor::grad_b(a, b, y, dy);
  } else if constexpr (requires { &Functor::template grad_a<Expr>; }) {
    if (which == 0) return Functor::grad_a(a, b, y, dy);
  }
  return std::nullopt;
}

std::optional<Expr> operand_gradient(Trace& trace, const Instruction& instruction, int which,
                                     Expr y, Expr dy) {
  const Expr a = trace.value(instruction.args[0]);
  const Expr b = instruction.args[1] >= 0 ? trace.value(instruction.args[1]) : a;
  switch (instruction.op) {
    case Op::cast: return dy;
    case Op::where: return which == 1 ? where(a, dy, 0) : where(a, 0, dy);
#define HEARTH_CASE(name, Functor) \
  case Op::name: return rule_of<ops::Functor>(which, a, b, y, dy);
      HEARTH_ALL_OPS(HEARTH_CASE)
#undef HEARTH_CASE
    default: return std::nullopt;
  }
}

/// Marks the floating values that depend on a wanted input.
SmallVector<bool, 16> active_values(const Program& program, std::span<const bool> wanted) {
  SmallVector<bool, 16> active;
  for (const Instruction& instruction : program.code) {
    bool depends = instruction.op == Op::input && wanted[instruction.args[0]];
    for (const int arg : instruction.args) {
      depends = depends || (!instruction.is_source() && arg >= 0 && active[arg]);
    }
    if (depends && is_complex(instruction.dtype)) {
      fail<TypeError>("autograd does not follow complex numbers; detach() the operand first");
    }
    active.push_back(depends && is_floating(instruction.dtype));
  }
  return active;
}

}  // namespace

Trace trace_derivative(const Trace& forward, std::span<const bool> wanted,
                       SmallVector<int, 8>& differentiated) {
  const auto& code = forward.program.code;
  const auto active = active_values(forward.program, wanted);
  const int result = forward.program.results[0];
  const int inputs = static_cast<int>(wanted.size());

  // Starts as the forward program, so that rules can recompute whatever they need.
  Trace trace = forward;
  trace.program.results = {};
  const Expr saved_result = trace.input(inputs, code[result].dtype);
  std::vector<std::optional<Expr>> gradients(code.size());
  gradients[result] = trace.input(inputs + 1, code[result].dtype);

  for (int i = result; i >= 0; --i) {
    const std::optional<Expr> dy = gradients[i];
    if (!dy || !active[i]) continue;
    if (code[i].op == Op::input) {
      trace.output(*dy, code[i].dtype);
      differentiated.push_back(code[i].args[0]);
      continue;
    }
    for (int which = 0; which < 3; ++which) {
      const int arg = code[i].args[which];
      if (arg < 0 || !active[arg]) continue;
      const Expr y = i == result ? saved_result : trace.value(i);
      const std::optional<Expr> part = operand_gradient(trace, code[i], which, y, *dy);
      std::optional<Expr>& total = gradients[arg];
      if (part) total = total ? *total + *part : *part;
    }
  }
  return trace;
}

}  // namespace hearth::detail
