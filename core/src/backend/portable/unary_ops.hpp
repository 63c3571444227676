#pragma once

#include "backend/portable/analytic_ops.hpp"

namespace hearth::ops {

struct Negative {
  static constexpr Signature signature{kind::number};
  template <class T>
  static T apply(T x) {
    return T(-x);
  }
  template <class V>
  static V grad(V /*x*/, V /*y*/, V dy) {
    return -dy;
  }
};

struct Abs {
  static constexpr Signature signature{kind::any, Gives::real};
  template <class T>
  static auto apply(T x) {
    if constexpr (is_complex<T>) {
      return math::hypot(x.re, x.im);
    } else if constexpr (is_float<T>) {
      return math::fabs(x);
    } else if constexpr (is_signed<T>()) {
      return T(x < 0 ? -x : x);
    } else {
      return x;
    }
  }
  template <class V>
  static V grad(V x, V /*y*/, V dy) {
    return dy * sign(x);
  }
};

struct Sign {
  static constexpr Signature signature{kind::number};
  template <class T>
  static T apply(T x) {
    if constexpr (is_complex<T>) {
      return convert<T>(math::direction(convert<Complex<double>>(x)));
    } else {
      if (x > T(0)) return T(1);
      if (x == T(0)) return T(0);
      return x < T(0) ? T(-1) : x;
    }
  }
};

struct Square {
  static constexpr Signature signature{kind::number};
  template <class T>
  static T apply(T x) {
    return T(x * x);
  }
  template <class V>
  static V grad(V x, V /*y*/, V dy) {
    return dy * x * 2;
  }
};

struct Rsqrt {
  static constexpr Signature signature = real_function;
  template <class T>
  static T apply(T x) {
    return T(1) / math::sqrt(x);
  }
  template <class V>
  static V grad(V /*x*/, V y, V dy) {
    return dy * y * y * y * -0.5;
  }
};

struct Sigmoid {
  static constexpr Signature signature = real_function;
  template <class T>
  static T apply(T x) {
    return T(1) / (T(1) + math::exp(-x));
  }
  template <class V>
  static V grad(V /*x*/, V y, V dy) {
    return dy * y * (1 - y);
  }
};

struct Relu {
  static constexpr Signature signature{kind::real};
  template <class T>
  static T apply(T x) {
    return x < T(0) ? T(0) : x;
  }  // Keeps NaN.
  template <class V>
  static V grad(V /*x*/, V y, V dy) {
    return gate(y, dy);
  }
};

struct Floor {
  static constexpr Signature signature{kind::real};
  template <class T>
  static T apply(T x) {
    if constexpr (is_float<T>) return math::floor(x);
    return x;
  }
};

struct Ceil {
  static constexpr Signature signature{kind::real};
  template <class T>
  static T apply(T x) {
    if constexpr (is_float<T>) return math::ceil(x);
    return x;
  }
};

struct Trunc {
  static constexpr Signature signature{kind::real};
  template <class T>
  static T apply(T x) {
    if constexpr (is_float<T>) return math::trunc(x);
    return x;
  }
};

/// A tie goes to the even neighbour.
struct Round {
  static constexpr Signature signature{kind::number};
  template <class T>
  static T apply(T x) {
    if constexpr (is_complex<T>) return {math::rint(x.re), math::rint(x.im)};
    if constexpr (is_float<T>) return math::rint(x);
    return x;
  }
};

struct Real {
  static constexpr Signature signature{kind::number, Gives::real};
  template <class T>
  static auto apply(T x) {
    if constexpr (is_complex<T>) {
      return x.re;
    } else {
      return x;
    }
  }
  template <class V>
  static V grad(V /*x*/, V /*y*/, V dy) {
    return dy;
  }
};

struct Imag {
  static constexpr Signature signature{kind::complex, Gives::real};
  template <class T>
  static auto apply(T x) {
    return x.im;
  }
};

struct Conj {
  static constexpr Signature signature{kind::number};
  template <class T>
  static T apply(T x) {
    if constexpr (is_complex<T>) x.im = -x.im;
    return x;
  }
  template <class V>
  static V grad(V /*x*/, V /*y*/, V dy) {
    return dy;
  }
};

struct IsNan {
  static constexpr Signature signature{kind::inexact, Gives::boolean, Otherwise::to_float};
  template <class T>
  static bool apply(T x) {
    return x != x;
  }
};

struct IsInf {
  static constexpr Signature signature = IsNan::signature;
  template <class T>
  static bool apply(T x) {
    if constexpr (is_complex<T>) {
      return apply(x.re) || apply(x.im);
    } else {
      return math::fabs(x) == math::infinity<T>();
    }
  }
};

struct IsFinite {
  static constexpr Signature signature = IsNan::signature;
  template <class T>
  static bool apply(T x) {
    if constexpr (is_complex<T>) {
      return apply(x.re) && apply(x.im);
    } else {
      return math::fabs(x) < math::infinity<T>();
    }
  }
};

struct SignBit {
  static constexpr Signature signature{kind::floating, Gives::boolean, Otherwise::to_float};
  template <class T>
  static bool apply(T x) {
    return math::copysign(T(1), x) < 0;
  }
};

struct LogicalNot {
  static constexpr Signature signature = logical;
  template <class T>
  static T apply(T x) {
    return !x;
  }
};

struct BitwiseInvert {
  static constexpr Signature signature{kind::bits};
  template <class T>
  static T apply(T x) {
    if constexpr (is_bool<T>) {
      return !x;
    } else {
      return T(~x);
    }
  }
};

}  // namespace hearth::ops
