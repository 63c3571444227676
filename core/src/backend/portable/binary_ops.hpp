#pragma once

#include "backend/portable/complex_math.hpp"
#include "backend/portable/floating_ops.hpp"
#include "backend/portable/philox.hpp"
#include "backend/portable/signature.hpp"

namespace hearth::ops {

struct Add {
  static constexpr Signature signature{kind::any};
  template <class T>
  static T apply(T a, T b) {
    return T(a + b);
  }
  template <class V>
  static V grad_a(V /*a*/, V /*b*/, V /*y*/, V dy) {
    return dy;
  }
  template <class V>
  static V grad_b(V /*a*/, V /*b*/, V /*y*/, V dy) {
    return dy;
  }
};

struct Subtract {
  static constexpr Signature signature{kind::number};
  template <class T>
  static T apply(T a, T b) {
    return T(a - b);
  }
  template <class V>
  static V grad_a(V /*a*/, V /*b*/, V /*y*/, V dy) {
    return dy;
  }
  template <class V>
  static V grad_b(V /*a*/, V /*b*/, V /*y*/, V dy) {
    return -dy;
  }
};

struct Multiply {
  static constexpr Signature signature{kind::any};
  template <class T>
  static T apply(T a, T b) {
    if constexpr (is_bool<T>) {
      return a && b;
    } else {
      return T(a * b);
    }
  }
  template <class V>
  static V grad_a(V /*a*/, V b, V /*y*/, V dy) {
    return dy * b;
  }
  template <class V>
  static V grad_b(V a, V /*b*/, V /*y*/, V dy) {
    return dy * a;
  }
};

struct Divide {
  static constexpr Signature signature{kind::inexact, Gives::same, Otherwise::to_float};
  template <class T>
  static T apply(T a, T b) {
    return a / b;
  }
  template <class V>
  static V grad_a(V /*a*/, V b, V /*y*/, V dy) {
    return dy / b;
  }
  template <class V>
  static V grad_b(V a, V b, V /*y*/, V dy) {
    return -dy * (a / b) / b;
  }
};

/// Has the sign of `a`, as in C. An integer divisor of 0 gives 0, as in NumPy.
struct Fmod {
  static constexpr Signature signature{kind::real};
  template <class T>
  static T apply(T a, T b) {
    if constexpr (is_float<T>) {
      return math::fmod(a, b);
    } else {
      // The smallest integer divided by -1 traps.
      return b == 0 || (is_signed<T>() && b == T(-1)) ? T(0) : T(a % b);
    }
  }
  template <class V>
  static V grad_a(V /*a*/, V /*b*/, V /*y*/, V dy) {
    return dy;
  }
  template <class V>
  static V grad_b(V a, V b, V /*y*/, V dy) {
    return -dy * round((a - fmod(a, b)) / b);
  }
};

/// Has the sign of `b`, as in Python.
struct Remainder {
  static constexpr Signature signature{kind::real};
  template <class T>
  static T apply(T a, T b) {
    const T rest = Fmod::apply(a, b);
    if constexpr (is_float<T>) {
      if (rest == 0) return math::copysign(T(0), b);
    }
    return rest != 0 && (rest < T(0)) != (b < T(0)) ? T(rest + b) : rest;
  }
  template <class V>
  static V grad_a(V /*a*/, V /*b*/, V /*y*/, V dy) {
    return dy;
  }
  template <class V>
  static V grad_b(V a, V b, V /*y*/, V dy) {
    return -dy * floor_divide(a, b);
  }
};

struct FloorDivide {
  static constexpr Signature signature{kind::real};
  template <class T>
  static T apply(T a, T b) {
    if constexpr (is_float<T>) {
      const T rest = math::fmod(a, b);
      if (rest != rest) return a / b;
      // From the exact remainder: floor(a / b) is one too high when a / b rounds up.
      T quotient = math::rint((a - rest) / b);
      if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
      return quotient == 0 ? math::copysign(T(0), a / b) : quotient;
    } else {
      if (b == 0) return 0;
      if (is_signed<T>() && b == T(-1)) return T(0ULL - static_cast<unsigned long long>(a));
      return T(a / b - (a % b != 0 && (a < T(0)) != (b < T(0)) ? 1 : 0));
    }
  }
};

struct Gcd {
  static constexpr Signature signature{kind::integer};
  template <class T>
  static T apply(T a, T b) {
    while (b != 0) {
      const T rest = Fmod::apply(a, b);
      a = b;
      b = rest;
    }
    return a < T(0) ? T(0ULL - convert<unsigned long long>(a)) : a;
  }
};

/// A negative integer exponent gives the truncated result, as in PyTorch.
struct Pow {
  static constexpr Signature signature{kind::number};
  template <class T>
  static T apply(T a, T b) {
    if constexpr (is_complex<T>) {
      return convert<T>(math::pow(convert<Complex<double>>(a), convert<Complex<double>>(b)));
    } else if constexpr (is_float<T>) {
      return b == T(2) ? a * a : math::pow(a, b);
    } else {
      if (b < T(0) && a != T(1) && a != T(-1)) return 0;
      unsigned long long result = 1;
      auto base = convert<unsigned long long>(a);
      for (auto rest = convert<unsigned long long>(b); rest != 0; rest >>= 1, base *= base) {
        if ((rest & 1U) != 0) result *= base;
      }
      return T(result);
    }
  }
  template <class V>
  static V grad_a(V a, V b, V /*y*/, V dy) {
    return where(b == 0, 0, dy * b * pow(a, b - 1));
  }
  template <class V>
  static V grad_b(V a, V b, V y, V dy) {
    return where((a == 0) & (b >= 0), 0, dy * y * log(a));
  }
};

/// Passes NaN on. A tie shares the gradient.
struct Maximum {
  static constexpr Signature signature{kind::ordered};
  template <class T>
  static T apply(T a, T b) {
    return ((a > b) | (a != a)) != 0 ? a : b;
  }
  template <class V>
  static V grad_a(V a, V b, V /*y*/, V dy) {
    return where(a < b, 0, where(a == b, dy / 2, dy));
  }
  template <class V>
  static V grad_b(V a, V b, V y, V dy) {
    return grad_a(b, a, y, dy);
  }
};

struct Minimum {
  static constexpr Signature signature{kind::ordered};
  template <class T>
  static T apply(T a, T b) {
    return ((a < b) | (a != a)) != 0 ? a : b;
  }
  template <class V>
  static V grad_a(V a, V b, V y, V dy) {
    return Maximum::grad_b(a, b, y, dy);
  }
  template <class V>
  static V grad_b(V a, V b, V y, V dy) {
    return Maximum::grad_a(a, b, y, dy);
  }
};

struct Equal {
  static constexpr Signature signature{kind::any, Gives::boolean};
  template <class T>
  static bool apply(T a, T b) {
    return a == b;
  }
};

struct NotEqual {
  static constexpr Signature signature{kind::any, Gives::boolean};
  template <class T>
  static bool apply(T a, T b) {
    return a != b;
  }
};

struct Less {
  static constexpr Signature signature{kind::ordered, Gives::boolean};
  template <class T>
  static bool apply(T a, T b) {
    return a < b;
  }
};

struct LessEqual {
  static constexpr Signature signature{kind::ordered, Gives::boolean};
  template <class T>
  static bool apply(T a, T b) {
    return a <= b;
  }
};

struct Greater {
  static constexpr Signature signature{kind::ordered, Gives::boolean};
  template <class T>
  static bool apply(T a, T b) {
    return a > b;
  }
};

struct GreaterEqual {
  static constexpr Signature signature{kind::ordered, Gives::boolean};
  template <class T>
  static bool apply(T a, T b) {
    return a >= b;
  }
};

struct BitwiseAnd {
  static constexpr Signature signature{kind::bits};
  template <class T>
  static T apply(T a, T b) {
    return T(a & b);
  }
};

struct BitwiseOr {
  static constexpr Signature signature{kind::bits};
  template <class T>
  static T apply(T a, T b) {
    return T(a | b);
  }
};

struct BitwiseXor {
  static constexpr Signature signature{kind::bits};
  template <class T>
  static T apply(T a, T b) {
    return T(a ^ b);
  }
};

struct LogicalAnd : BitwiseAnd {
  static constexpr Signature signature = logical;
};

struct LogicalOr : BitwiseOr {
  static constexpr Signature signature = logical;
};

struct LogicalXor : BitwiseXor {
  static constexpr Signature signature = logical;
};

/// Shifts by the width or more leave no bits of `a`, where C++ leaves them undefined.
struct BitwiseLeftShift {
  static constexpr Signature signature{kind::integer};
  template <class T>
  static T apply(T a, T b) {
    const auto shift = convert<unsigned long long>(b);
    return shift < 8 * sizeof(T) ? T(convert<unsigned long long>(a) << shift) : T(0);
  }
};

struct BitwiseRightShift {
  static constexpr Signature signature{kind::integer};
  template <class T>
  static T apply(T a, T b) {
    if (convert<unsigned long long>(b) < 8 * sizeof(T)) return T(a >> b);
    return a < T(0) ? T(-1) : T(0);
  }
};

/// `b` where `a` is positive, and 0 elsewhere: ReLU's backward pass in one instruction.
struct Gate {
  static constexpr Signature signature{kind::floating};
  template <class T>
  static T apply(T a, T b) {
    return a <= T(0) ? T(0) : b;
  }
};

/// a + bi for real `a` and `b`. Arithmetic would spoil infinities and the sign of a zero.
struct JoinParts {
  static constexpr Signature signature{kind::complex};
  template <class T>
  static T apply(T a, T b) {
    return {a.re, b.re};
  }
};

/// 64 random bits for the key `a` and the counter `b`.
struct Philox {
  static constexpr Signature signature{kind::integer};
  template <class T>
  static T apply(T a, T b) {
    return T(philox(convert<unsigned long long>(a), convert<unsigned long long>(b)));
  }
};

}  // namespace hearth::ops
