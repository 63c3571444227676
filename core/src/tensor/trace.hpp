#pragma once

#include <array>
#include <hearth/core/elementwise.hpp>

#include "backend/portable/signature.hpp"
#include "backend/program.hpp"

namespace hearth::detail {

/// Records operations on Exprs as a Program, and settles every dtype on the way. An Expr's dtype is
/// the one that users see; a 16-bit float result is held in float32 until it is stored.
class Trace {
 public:
  Program program;
  SmallVector<Constant, 4> constants;

  /// Reads operand number `slot`, or with `Op::position`, where its elements lie.
  Expr input(int slot, DType dtype, Op op = Op::input);
  Expr constant(const char* op, const Scalar& value, DType dtype);
  Expr apply(Op op, std::span<Operand<Expr>> operands);
  /// One or two operands, in the dtype in which an op of this signature would take them.
  std::array<Expr, 2> promote(const char* op, ops::Signature signature,
                              std::span<Operand<Expr>> operands);
  Expr cast(const Expr& x, DType dtype);
  /// The result of an instruction, in the dtype that it is held in.
  Expr value(int instruction) { return {this, instruction, program.code[instruction].dtype}; }

  /// Makes `x` the next output.
  void output(const Expr& x, DType dtype);

  /// Drops what no output needs. Returns the slots still read, which the program now numbers from
  /// 0.
  SmallVector<int, 8> prune();

  static Trace& of(const Expr& x);
  /// At least one is an Expr.
  static Trace& of(std::span<Operand<Expr>> operands);

 private:
  int append(Op op, DType dtype, int a, int b = -1, int c = -1);
  /// The instruction that holds the operand as `dtype`.
  int held_as(const char* op, const Operand<Expr>& operand, DType dtype);
  Expr select(std::span<Operand<Expr>> operands);
};

const char* name_of(Op op);

/// False only for an integer outside the range of an integer dtype.
bool can_hold(DType dtype, const Scalar& value);

}  // namespace hearth::detail
