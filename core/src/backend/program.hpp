#pragma once

#include <hearth/core/detail/op_list.hpp>
#include <hearth/core/dtype.hpp>
#include <hearth/core/shape.hpp>
#include <span>

namespace hearth::detail {

/// Produces one value of `dtype` for each element. `args` name earlier instructions, -1 if unused.
///   input     the element of `MapCall::inputs[args[0]]`
///   position  the int64 `origin + sum(index * strides)` of `MapCall::inputs[args[0]]`
///   constant  `MapCall::constants[args[0]]`
///   cast      `ops::convert` of args[0]
///   where     args[1] if the bool args[0] holds, else args[2]
///   others    the op's functor. Its operands share one dtype, as traced never a 16-bit float.
struct Instruction {
  Op op;
  DType dtype;
  std::int16_t args[3];

  bool is_source() const { return op == Op::input || op == Op::position || op == Op::constant; }
};
static_assert(sizeof(Instruction) == 8, "without padding, so that its bytes can be hashed");

/// An elementwise computation, free of shapes and values, so that it can key a kernel cache.
struct Program {
  SmallVector<Instruction, 16> code;
  SmallVector<std::int16_t, 4> results;  ///< The instruction stored to each output.
};

/// A value of the instruction's dtype, in the first bytes.
struct Constant {
  alignas(8) unsigned char bytes[16];
};

struct MapOperand {
  void* data = nullptr;
  Shape strides;     ///< In elements, one for each axis of the call. May be 0 or negative.
  Index origin = 0;  ///< For `Op::position`, which has no data.
};

/// Axes are merged where possible and ordered by the first output's strides; there is at least one,
/// and none is empty. An output may be exactly one of the inputs, and otherwise overlaps none.
struct MapCall {
  const Program& program;
  Shape shape;
  std::span<const MapOperand> inputs;
  std::span<const MapOperand> outputs;
  std::span<const Constant> constants;
};

}  // namespace hearth::detail
