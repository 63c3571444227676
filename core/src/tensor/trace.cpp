#include "tensor/trace.hpp"

#include <algorithm>
#include <hearth/core/dtype_functions.hpp>
#include <limits>

#include "backend/portable/binary_ops.hpp"
#include "backend/portable/unary_ops.hpp"
#include "base/dispatch.hpp"
#include "tensor/precision.hpp"
#include "tensor/promotion.hpp"

namespace hearth {
namespace detail {
namespace {

struct OpInfo {
  const char* name;
  ops::Signature signature;
};

OpInfo info_of(Op op) {
  switch (op) {
#define HEARTH_CASE(name, Functor) \
  case Op::name: return {#name, ops::Functor::signature};
    HEARTH_ALL_OPS(HEARTH_CASE)
#undef HEARTH_CASE
    default: return {"where", {ops::kind::any}};
  }
}

bool needs_range(Op op) {
  using enum Op;
  constexpr Op ranged[] = {cosh, exp, exp2,  expm1, log,    log10, log1p,
                           log2, pow, rsqrt, sinh,  square, tan};
  return std::find(std::begin(ranged), std::end(ranged), op) != std::end(ranged);
}

/// A comparison widens instead of rounding or refusing a number, since its result shows no dtype.
DType compared_dtype(DType dtype, const Scalar& value) {
  if (!can_hold(dtype, value)) {
    return dtype == uint64 || value.dtype() == uint64 ? float64 : int64;
  }
  if (kind_of(value.dtype()) > kind_of(dtype) && kind_of(dtype) <= ops::kind::integer) {
    return value.dtype();
  }
  return promote_with_number(dtype, value);
}

/// The same number, unless it is a uint64 that float64 would not tell from the largest int64.
Scalar compared_number(const Scalar& value, std::span<Operand<Expr>> operands) {
  const auto is_int64 = [](const Operand<Expr>& operand) {
    return std::holds_alternative<Expr>(operand) && std::get<Expr>(operand).dtype() == int64;
  };
  if (value.dtype() != uint64 || std::none_of(operands.begin(), operands.end(), is_int64)) {
    return value;
  }
  return std::max(value.to<double>(), 0x1.0000000000001p63);
}

DType common_dtype(const char* op, std::span<Operand<Expr>> operands, bool compares) {
  DType common = bool_;
  for (const auto& operand : operands) {
    if (const auto* x = std::get_if<Expr>(&operand)) common = promoted(op, common, x->dtype());
  }
  for (const auto& operand : operands) {
    if (const auto* value = std::get_if<Scalar>(&operand)) {
      common = compares ? compared_dtype(common, *value) : promote_with_number(common, *value);
    }
  }
  return common;
}

DType operand_dtype(const OpInfo& op, std::span<Operand<Expr>> operands) {
  using ops::Otherwise;
  if (op.signature.otherwise == Otherwise::to_bool) return bool_;
  const DType common = common_dtype(op.name, operands, op.signature.gives == ops::Gives::boolean);
  if ((op.signature.takes & kind_of(common)) == 0) {
    if (op.signature.otherwise == Otherwise::to_float && !is_complex(common)) return float32;
    fail<TypeError>("{}: {} is not supported; convert it with astype", op.name, common);
  }
  return common;
}

}  // namespace

const char* name_of(Op op) { return info_of(op).name; }

bool can_hold(DType dtype, const Scalar& value) {
  if (!is_integer(dtype) || !is_integer(value.dtype())) return true;
  if (value.dtype() == uint64) return dtype == uint64;
  const auto number = value.to<std::int64_t>();
  if (itemsize(dtype) == 8) return dtype == int64 || number >= 0;
  const std::int64_t range = std::int64_t{1} << (8 * itemsize(dtype));
  const std::int64_t lowest = is_signed_integer(dtype) ? -range / 2 : 0;
  return number >= lowest && number < lowest + range;
}

Trace& Trace::of(const Expr& x) {
  if (x.trace_ == nullptr) fail<ValueError>("fuse: an Expr has no value");
  return *x.trace_;
}

Trace& Trace::of(std::span<Operand<Expr>> operands) {
  const auto first = std::find_if(operands.begin(), operands.end(), [](const auto& operand) {
    return std::holds_alternative<Expr>(operand);
  });
  return of(std::get<Expr>(*first));
}

int Trace::append(Op op, DType dtype, int a, int b, int c) {
  constexpr int limit = std::numeric_limits<std::int16_t>::max();
  if (program.code.size() == limit) {
    fail<ValueError>("fuse: the expression has more than {} operations; split it", limit);
  }
  using Arg = std::int16_t;
  program.code.push_back(
      {op, dtype, {static_cast<Arg>(a), static_cast<Arg>(b), static_cast<Arg>(c)}});
  return program.code.size() - 1;
}

Expr Trace::input(int slot, DType dtype, Op op) { return value(append(op, dtype, slot)); }

Expr Trace::constant(const char* op, const Scalar& number, DType dtype) {
  if (!can_hold(dtype, number)) {
    fail<ValueError>("{}: {} does not fit in {}; convert the array with astype", op, number, dtype);
  }
  constants.push_back({});
  store_scalar(number, dtype, constants.back().bytes);
  return value(append(Op::constant, dtype, constants.size() - 1));
}

int Trace::held_as(const char* op, const Operand<Expr>& operand, DType dtype) {
  if (const auto* number = std::get_if<Scalar>(&operand))
    return constant(op, *number, dtype).value_;
  const auto& x = std::get<Expr>(operand);
  if (x.trace_ != this) fail<ValueError>("{}: an Expr was used outside its own call of fuse", op);
  return program.code[x.value_].dtype == dtype ? x.value_ : append(Op::cast, dtype, x.value_);
}

Expr Trace::cast(const Expr& x, DType dtype) { return value(held_as("astype", x, dtype)); }

void Trace::output(const Expr& x, DType dtype) {
  program.results.push_back(static_cast<std::int16_t>(held_as("fuse", x, dtype)));
}

Expr Trace::select(std::span<Operand<Expr>> operands) {
  if (const DType condition = common_dtype("where", operands.first(1), false); condition != bool_) {
    fail<TypeError>("where: the condition must be bool, not {}", condition);
  }
  const DType dtype = common_dtype("where", operands.subspan(1), false);
  const int condition = held_as("where", operands[0], bool_);
  const int a = held_as("where", operands[1], compute_dtype(dtype));
  const int b = held_as("where", operands[2], compute_dtype(dtype));
  return {this, append(Op::where, compute_dtype(dtype), condition, a, b), dtype};
}

std::array<Expr, 2> Trace::promote(const char* op, ops::Signature signature,
                                   std::span<Operand<Expr>> operands) {
  const DType common = operand_dtype({op, signature}, operands);
  // A number is compared as the array would store it, so that x == 0.1 can hold in 16 bits.
  const bool compares = signature.gives == ops::Gives::boolean;
  std::array<Expr, 2> promoted;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto* number = std::get_if<Scalar>(&operands[i]);
    const Operand<Expr> operand = compares && number != nullptr
                                      ? constant(op, compared_number(*number, operands), common)
                                      : operands[i];
    promoted[i] = {this, held_as(op, operand, compute_dtype(common)), common};
  }
  return promoted;
}

Expr Trace::apply(Op op, std::span<Operand<Expr>> operands) {
  if (op == Op::where) return select(operands);
  const OpInfo info = info_of(op);
  const auto [a, b] = promote(info.name, info.signature, operands);
  DType result = info.signature.gives == ops::Gives::boolean ? bool_ : a.dtype();
  if (info.signature.gives == ops::Gives::real) result = real_dtype(result);
  if (is_16_bit_float(result)) {
    if (op == Op::nextafter) op = result == float16 ? Op::next_float16 : Op::next_bfloat16;
    if (needs_range(op)) result = ranged_dtype(result);
  }
  const int second = operands.size() > 1 ? b.value_ : -1;
  return {this, append(op, compute_dtype(result), a.value_, second), result};
}

SmallVector<int, 8> Trace::prune() {
  auto& code = program.code;
  auto renumbered = SmallVector<std::int16_t, 16>::filled(code.size(), -1);
  for (const int result : program.results) renumbered[result] = 0;
  for (int i = code.size() - 1; i >= 0; --i) {
    if (renumbered[i] < 0 || code[i].is_source()) continue;
    for (const int arg : code[i].args) {
      if (arg >= 0) renumbered[arg] = 0;
    }
  }
  SmallVector<int, 8> slots;
  SmallVector<Constant, 4> kept_constants;
  std::int16_t kept = 0;
  for (int i = 0; i < code.size(); ++i) {
    if (renumbered[i] < 0) continue;
    Instruction instruction = code[i];
    if (instruction.op == Op::constant) {
      kept_constants.push_back(constants[instruction.args[0]]);
      instruction.args[0] = static_cast<std::int16_t>(kept_constants.size() - 1);
    } else if (instruction.is_source()) {
      slots.push_back(instruction.args[0]);
      instruction.args[0] = static_cast<std::int16_t>(slots.size() - 1);
    } else {
      for (auto& arg : instruction.args) arg = arg >= 0 ? renumbered[arg] : arg;
    }
    code[kept] = instruction;
    renumbered[i] = kept++;
  }
  code.resize(kept);
  constants = kept_constants;
  for (auto& result : program.results) result = renumbered[result];
  return slots;
}

const char* Formula::name() const { return call_ != nullptr ? name_ : name_of(op_); }

Expr Formula::operator()(std::span<Operand<Expr>> operands) const {
  return call_ != nullptr ? call_(function_, operands) : Trace::of(operands).apply(op_, operands);
}

Expr map(const Formula& formula, std::span<Operand<Expr>> operands) { return formula(operands); }

}  // namespace detail

Expr Expr::astype(DType dtype) const { return detail::Trace::of(*this).cast(*this, dtype); }

}  // namespace hearth
