#pragma once

#include "backend/portable/numbers.hpp"

// An elementwise op is a struct with:
//   signature    the dtypes that it takes and gives;
//   apply        its value, for bool, integers, float, double or Complex (never 16-bit floats);
//   grad(x, y, dy), or grad_a and grad_b(a, b, y, dy), each unless it is 0. These are traced into
//                a program, so the backward pass fuses too. `y` is the op's result.

namespace hearth::ops {

enum class Gives : unsigned char { same, boolean, real };

/// What happens to operands whose kind the op does not take.
enum class Otherwise : unsigned char { refuse, to_float, to_bool };

struct Signature {
  unsigned takes;
  Gives gives = Gives::same;
  Otherwise otherwise = Otherwise::refuse;
};

constexpr Signature real_function{kind::floating, Gives::same, Otherwise::to_float};
constexpr Signature complex_function{kind::inexact, Gives::same, Otherwise::to_float};
constexpr Signature logical{kind::boolean, Gives::same, Otherwise::to_bool};

}  // namespace hearth::ops
