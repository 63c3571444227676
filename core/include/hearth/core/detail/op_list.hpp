#pragma once

#include <cstdint>

// One entry, X(public name, functor), gives an elementwise op its opcode, its function for Tensor,
// DNDarray and `fuse`, its CPU loops and its CUDA name.

#define HEARTH_UNARY_OPS(X)        \
  X(abs, Abs)                      \
  X(acos, Acos)                    \
  X(acosh, Acosh)                  \
  X(asin, Asin)                    \
  X(asinh, Asinh)                  \
  X(atan, Atan)                    \
  X(atanh, Atanh)                  \
  X(bitwise_invert, BitwiseInvert) \
  X(ceil, Ceil)                    \
  X(conj, Conj)                    \
  X(cos, Cos)                      \
  X(cosh, Cosh)                    \
  X(exp, Exp)                      \
  X(exp2, Exp2)                    \
  X(expm1, Expm1)                  \
  X(floor, Floor)                  \
  X(imag, Imag)                    \
  X(isfinite, IsFinite)            \
  X(isinf, IsInf)                  \
  X(isnan, IsNan)                  \
  X(log, Log)                      \
  X(log10, Log10)                  \
  X(log1p, Log1p)                  \
  X(log2, Log2)                    \
  X(logical_not, LogicalNot)       \
  X(negative, Negative)            \
  X(real, Real)                    \
  X(relu, Relu)                    \
  X(round, Round)                  \
  X(rsqrt, Rsqrt)                  \
  X(sigmoid, Sigmoid)              \
  X(sign, Sign)                    \
  X(signbit, SignBit)              \
  X(sin, Sin)                      \
  X(sinh, Sinh)                    \
  X(sqrt, Sqrt)                    \
  X(square, Square)                \
  X(tan, Tan)                      \
  X(tanh, Tanh)                    \
  X(trunc, Trunc)

#define HEARTH_BINARY_OPS(X)                \
  X(add, Add)                               \
  X(atan2, Atan2)                           \
  X(bitwise_and, BitwiseAnd)                \
  X(bitwise_left_shift, BitwiseLeftShift)   \
  X(bitwise_or, BitwiseOr)                  \
  X(bitwise_right_shift, BitwiseRightShift) \
  X(bitwise_xor, BitwiseXor)                \
  X(copysign, CopySign)                     \
  X(divide, Divide)                         \
  X(equal, Equal)                           \
  X(floor_divide, FloorDivide)              \
  X(fmod, Fmod)                             \
  X(gcd, Gcd)                               \
  X(greater, Greater)                       \
  X(greater_equal, GreaterEqual)            \
  X(hypot, Hypot)                           \
  X(less, Less)                             \
  X(less_equal, LessEqual)                  \
  X(logical_and, LogicalAnd)                \
  X(logical_or, LogicalOr)                  \
  X(logical_xor, LogicalXor)                \
  X(maximum, Maximum)                       \
  X(minimum, Minimum)                       \
  X(multiply, Multiply)                     \
  X(nextafter, NextAfter)                   \
  X(not_equal, NotEqual)                    \
  X(pow, Pow)                               \
  X(remainder, Remainder)                   \
  X(subtract, Subtract)

// Binary ops without a public function.
#define HEARTH_INTERNAL_OPS(X)   \
  X(gate, Gate)                  \
  X(join_parts, JoinParts)       \
  X(next_bfloat16, NextBFloat16) \
  X(next_float16, NextFloat16)   \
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
