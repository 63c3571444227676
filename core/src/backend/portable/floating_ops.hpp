#pragma once

// The binary ops that only real floats have.

#include "backend/portable/signature.hpp"

namespace hearth::ops {

/// The gradient at the origin is 0.
struct Atan2 {
  static constexpr Signature signature = real_function;
  template <class T>
  static T apply(T a, T b) {
    return math::atan2(a, b);
  }
  template <class V>
  static V grad_a(V a, V b, V /*y*/, V dy) {
    const V radius = hypot(a, b);
    return where(radius == 0, 0, dy * (b / radius) / radius);
  }
  template <class V>
  static V grad_b(V a, V b, V y, V dy) {
    return -grad_a(b, a, y, dy);
  }
};

/// The gradient at the origin is 0, as that of `abs` is.
struct Hypot {
  static constexpr Signature signature = real_function;
  template <class T>
  static T apply(T a, T b) {
    return math::hypot(a, b);
  }
  template <class V>
  static V grad_a(V a, V /*b*/, V y, V dy) {
    return where(y == 0, 0, dy * (a / y));
  }
  template <class V>
  static V grad_b(V a, V b, V y, V dy) {
    return grad_a(b, a, y, dy);
  }
};

struct CopySign {
  static constexpr Signature signature = real_function;
  template <class T>
  static T apply(T a, T b) {
    return math::copysign(a, b);
  }
  template <class V>
  static V grad_a(V a, V b, V /*y*/, V dy) {
    return where(signbit(a) == signbit(b), dy, -dy);
  }
};

/// The neighbour of `a` on the side of `b`. Floats of one sign are ordered as their `Bits` are.
template <class Bits, class T>
T neighbour(T a, T b) {
  if (a != a) return a;
  if (b != b || a == b) return b;
  constexpr Bits sign = Bits(1) << (8 * sizeof(Bits) - 1);
  if (a == 0) return detail::same_bits<T>(Bits((detail::same_bits<Bits>(b) & sign) | 1U));
  const auto bits = detail::same_bits<Bits>(a);
  return detail::same_bits<T>(Bits((a < b) == (a > 0) ? bits + 1U : bits - 1U));
}

struct NextAfter {
  static constexpr Signature signature = real_function;
  template <class T>
  static T apply(T a, T b) {
    if constexpr (is_same<T, float>) {
      return neighbour<unsigned>(a, b);
    } else {
      return neighbour<unsigned long long>(a, b);
    }
  }
  template <class V>
  static V grad_a(V /*a*/, V /*b*/, V /*y*/, V dy) {
    return dy;
  }
};

/// For 16-bit floats, which are held in float32 and would round its step away.
template <class Narrow>
struct NextAfterIn : NextAfter {
  template <class T>
  static T apply(T a, T b) {
    return convert<T>(neighbour<unsigned short>(convert<Narrow>(a), convert<Narrow>(b)));
  }
};
using NextFloat16 = NextAfterIn<Half>;
using NextBFloat16 = NextAfterIn<BFloat16>;

}  // namespace hearth::ops
