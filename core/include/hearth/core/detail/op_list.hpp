#pragma once

#include <cstdint>

// One entry, X(public name, functor), gives an elementwise op its opcode, its function for Tensor,
// DNDarray and `fuse`, its CPU loops and its CUDA name.

#define HEARTH_UNARY_OPS(X)        \
  X(abs, Abs)                      \
  X(bitwise_invert, BitwiseInvert) \
  X(ceil, Ceil)                    \
  X(conj, Conj)                    \
  X(cos, Cos)                      \
  X(exp, Exp)                      \
  X(floor, Floor)                  \
  X(imag, Imag)                    \
  X(isfinite, IsFinite)            \
  X(isinf, IsInf)                  \
  X(isnan, IsNan)                  \
  X(log, Log)                      \
  X(logical_not, LogicalNot)       \
  X(negative, Negative)            \
  X(real, Real)                    \
  X(relu, Relu)                    \
  X(rsqrt, Rsqrt)                  \
  X(sigmoid, Sigmoid)              \
  X(sign, Sign)                    \
  X(sin, Sin)                      \
  X(sqrt, Sqrt)                    \
  X(square, Square)                \
  X(tanh, Tanh)

#define HEARTH_BINARY_OPS(X)                \
  X(add, Add)                               \
  X(bitwise_and, BitwiseAnd)                \
  X(bitwise_left_shift, BitwiseLeftShift)   \
  X(bitwise_or, BitwiseOr)                  \
  X(bitwise_right_shift, BitwiseRightShift) \
  X(bitwise_xor, BitwiseXor)                \
  X(divide, Divide)                         \
  X(equal, Equal)                           \
  X(floor_divide, FloorDivide)              \
  X(greater, Greater)                       \
  X(greater_equal, GreaterEqual)            \
  X(less, Less)                             \
  X(less_equal, LessEqual)                  \
  X(logical_and, LogicalAnd)                \
  X(logical_or, LogicalOr)                  \
  X(maximum, Maximum)                       \
  X(minimum, Minimum)                       \
  X(multiply, Multiply)                     \
  X(not_equal, NotEqual)                    \
  X(pow, Pow)                               \
  X(remainder, Remainder)                   \
  X(subtract, Subtract)

// Binary ops without a public function.
#define HEARTH_INTERNAL_OPS(X) \
  X(gate, Gate)                \
  X(philox, Philox)

#define HEARTH_ALL_OPS(X) HEARTH_UNARY_OPS(X) HEARTH_BINARY_OPS(X) HEARTH_INTERNAL_OPS(X)

namespace hearth::detail {

enum class Op : std::uint8_t {
  input,
  position,
  constant,
  cast,
  where,
#define HEARTH_OPCODE(name, Functor) name,
  HEARTH_ALL_OPS(HEARTH_OPCODE)
#undef HEARTH_OPCODE
};

}  // namespace hearth::detail
