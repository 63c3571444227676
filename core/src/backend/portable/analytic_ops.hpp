#pragma once

// The elementary functions, which differ only in their name and their derivative.

#include "backend/portable/complex_math.hpp"
#include "backend/portable/signature.hpp"

namespace hearth::ops {

#define HEARTH_ANALYTIC_OP(Functor, function, takes, gradient)          \
  struct Functor {                                                      \
    static constexpr Signature signature = takes;                       \
    template <class T>                                                  \
    static T apply(T x) {                                               \
      if constexpr (is_complex<T>) {                                    \
        return convert<T>(math::function(convert<Complex<double>>(x))); \
      } else {                                                          \
        return math::function(x);                                       \
      }                                                                 \
    }                                                                   \
    template <class V>                                                  \
    static V grad([[maybe_unused]] V x, [[maybe_unused]] V y, V dy) {   \
      return gradient;                                                  \
    }                                                                   \
  }

// clang-format off
HEARTH_ANALYTIC_OP(Sqrt, sqrt, complex_function, dy / (y * 2));

HEARTH_ANALYTIC_OP(Exp, exp, complex_function, dy * y);
HEARTH_ANALYTIC_OP(Exp2, exp2, real_function, dy * y * math::ln2);
HEARTH_ANALYTIC_OP(Expm1, expm1, complex_function, dy * exp(x));
HEARTH_ANALYTIC_OP(Log, log, complex_function, dy / x);
HEARTH_ANALYTIC_OP(Log10, log10, complex_function, dy / (x * math::ln10));
HEARTH_ANALYTIC_OP(Log1p, log1p, complex_function, dy / (1 + x));
HEARTH_ANALYTIC_OP(Log2, log2, complex_function, dy / (x * math::ln2));

HEARTH_ANALYTIC_OP(Cos, cos, complex_function, -dy * sin(x));
HEARTH_ANALYTIC_OP(Sin, sin, complex_function, dy * cos(x));
HEARTH_ANALYTIC_OP(Tan, tan, complex_function, dy * (1 + y * y));
HEARTH_ANALYTIC_OP(Acos, acos, complex_function, -dy * rsqrt((1 - x) * (1 + x)));
HEARTH_ANALYTIC_OP(Asin, asin, complex_function, dy * rsqrt((1 - x) * (1 + x)));
HEARTH_ANALYTIC_OP(Atan, atan, complex_function, dy / (1 + x * x));

HEARTH_ANALYTIC_OP(Cosh, cosh, complex_function, dy * sinh(x));
HEARTH_ANALYTIC_OP(Sinh, sinh, complex_function, dy * cosh(x));
HEARTH_ANALYTIC_OP(Tanh, tanh, complex_function, dy * (1 - y * y));
HEARTH_ANALYTIC_OP(Acosh, acosh, complex_function, dy * rsqrt(x - 1) * rsqrt(x + 1));
HEARTH_ANALYTIC_OP(Asinh, asinh, complex_function, dy / hypot(x, 1));
HEARTH_ANALYTIC_OP(Atanh, atanh, complex_function, dy / ((1 - x) * (1 + x)));
// clang-format on

#undef HEARTH_ANALYTIC_OP

}  // namespace hearth::ops
