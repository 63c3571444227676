#pragma once

// The elementary functions of a complex number, with the branch cuts and special values of C's
// Annex G, which are the array API standard's. complex64 is computed in double and rounded once.
// tanh, asin and acos use the identities of Kahan's "Branch Cuts for Complex Elementary Functions".

#include "backend/portable/numbers.hpp"

namespace hearth::ops::math {

using Z = Complex<double>;

/// Past these, exp and a square are near overflow.
constexpr double large_exponent = 700;
constexpr double large_factor = 1e150;

inline bool is_infinite(double x) { return fabs(x) == infinity<double>(); }
inline bool is_finite(double x) { return fabs(x) < infinity<double>(); }
inline double modulus(Z z) { return hypot(z.re, z.im); }
inline Z scaled(Z z, double factor) { return {z.re * factor, z.im * factor}; }
inline Z times_i(Z z) { return {-z.im, z.re}; }
inline Z over_i(Z z) { return {z.im, -z.re}; }

/// A power of four that takes the modulus away from overflow and from the subnormals.
inline double safe_scale(Z z) {
  const double size = fabs(z.re) + fabs(z.im);
  if (size > 1e300) return 0.25;
  return size < 1e-300 ? 0x1p54 : 1;
}

/// z / |z|, and 0 for 0.
inline Z direction(Z z) {
  const Z safe = scaled(z, safe_scale(z));
  const double length = modulus(safe);
  return length == 0 ? Z{0, 0} : Z{safe.re / length, safe.im / length};
}

inline Z sqrt(Z z) {
  if (is_infinite(z.im)) return {infinity<double>(), z.im};
  if (z.re == 0 && z.im == 0) return {0, z.im};
  const double scale = safe_scale(z);
  const double larger = sqrt((fabs(z.re) * scale + modulus(scaled(z, scale))) / 2) / sqrt(scale);
  const double smaller = fabs(z.im) / (2 * larger);
  return z.re >= 0 ? Z{larger, copysign(smaller, z.im)} : Z{smaller, copysign(larger, z.im)};
}

/// w exp(x) `factor`, which may be finite where exp(x) is not.
inline Z times_exp(Z w, double x, double factor = 1) {
  if (x < large_exponent) return scaled(w, exp(x) * factor);
  const double root = exp(x / 2);
  return scaled(scaled(w, root), root * factor);
}

inline Z exp(Z z) {
  if (z.im == 0) return {exp(z.re), z.im};
  if (is_infinite(z.re) && !is_finite(z.im)) return z.re < 0 ? Z{0, 0} : Z{z.re, sin(z.im)};
  return times_exp({cos(z.im), sin(z.im)}, z.re);
}

inline Z expm1(Z z) {
  if (fabs(z.re) > 1) return exp(z) - Z{1, 0};
  const double half_sine = sin(z.im / 2);
  return {expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine,
          z.im == 0 ? z.im : exp(z.re) * sin(z.im)};
}

inline double log_modulus(Z z) {
  const double scale = safe_scale(z);
  const double length = modulus(scaled(z, scale));
  if (length > 0.75 && length < 1.5) {
    const Z sorted = fabs(z.re) > fabs(z.im) ? z : times_i(z);
    return log1p((sorted.re - 1) * (sorted.re + 1) + sorted.im * sorted.im) / 2;
  }
  return log(length) - log(scale);
}

inline Z log(Z z) { return {log_modulus(z), atan2(z.im, z.re)}; }
inline Z log2(Z z) { return scaled(log(z), 1 / ln2); }
inline Z log10(Z z) { return scaled(log(z), 1 / ln10); }

inline Z log1p(Z z) {
  if (modulus(z) < 0.5) return {log1p(z.re * (2 + z.re) + z.im * z.im) / 2, atan2(z.im, 1 + z.re)};
  return log(Z{1 + z.re, z.im});
}

/// Small whole exponents multiply, so that (1 + i)^2 is exactly 2i.
inline Z pow(Z a, Z b) {
  if (b.im == 0 && fabs(b.re) <= 100 && b.re == trunc(b.re)) {
    Z power{1, 0};
    for (int rest = static_cast<int>(fabs(b.re)); rest != 0; rest /= 2, a = a * a) {
      if (rest % 2 != 0) power = power * a;
    }
    return b.re < 0 ? Z{1, 0} / power : power;
  }
  if (a.re == 0 && a.im == 0 && b.re > 0) return {0, 0};
  return exp(b * log(a));
}

/// p cosh(x) + i q sinh(x), where p and q are a sine and a cosine: NaN for an infinite angle.
inline Z hyperbolic(double x, double p, double q) {
  if (x == 0) return {p, q == q ? q * x : x};
  if (fabs(x) < large_exponent) return {p * cosh(x), q * sinh(x)};
  return times_exp({p, x < 0 ? -q : q}, fabs(x), 0.5);
}

inline Z cosh(Z z) {
  if (z.im == 0) return {cosh(z.re), copysign(0.0, z.re) * z.im};
  if (is_infinite(z.re) && !is_finite(z.im)) return {infinity<double>(), sin(z.im)};
  return hyperbolic(z.re, cos(z.im), sin(z.im));
}

inline Z sinh(Z z) {
  if (z.im == 0) return {sinh(z.re), z.im};
  if (is_infinite(z.re) && !is_finite(z.im)) return {z.re, sin(z.im)};
  const Z swapped = hyperbolic(z.re, sin(z.im), cos(z.im));
  return {swapped.im, swapped.re};
}

inline Z tanh(Z z) {
  if (z.im == 0) return {tanh(z.re), z.im};
  if (is_infinite(z.re) && !is_finite(z.im)) return {copysign(1.0, z.re), copysign(0.0, z.im)};
  const double tangent = tan(z.im);
  if (z.re == 0) return {z.re, tangent};
  const double secant_squared = 1 + tangent * tangent;
  // From here on the real part rounds to 1.
  if (fabs(z.re) > 22 && is_finite(z.im)) {
    return {copysign(1.0, z.re), 4 * tangent / secant_squared * exp(-2 * fabs(z.re))};
  }
  const double sine = sinh(z.re);
  const double divisor = 1 + secant_squared * sine * sine;
  return {secant_squared * cosh(z.re) * sine / divisor, tangent / divisor};
}

inline Z cos(Z z) { return cosh(times_i(z)); }
inline Z sin(Z z) { return over_i(sinh(times_i(z))); }
inline Z tan(Z z) { return over_i(tanh(times_i(z))); }

/// asin(z) is `from_sine` + i `height`, and acos(z) is `from_cosine` - i `height`.
struct Arcs {
  double from_sine, from_cosine, height;
};

inline Arcs arcs(Z z) {
  if (modulus(z) > large_factor) {
    return {atan2(z.re, fabs(z.im)), atan2(fabs(z.im), z.re), copysign(log_modulus(z) + ln2, z.im)};
  }
  if (z.re == 0) return {z.re, pi / 2, asinh(z.im)};
  const Z below = sqrt(Z{1 - z.re, -z.im});
  const Z above = sqrt(Z{1 + z.re, z.im});
  return {atan2(z.re, below.re * above.re - below.im * above.im), 2 * atan2(below.re, above.re),
          copysign(asinh(below.re * above.im - below.im * above.re), z.im)};
}

inline Z asin(Z z) {
  const Arcs found = arcs(z);
  return {found.from_sine, found.height};
}

inline Z acos(Z z) {
  const Arcs found = arcs(z);
  return {found.from_cosine, -found.height};
}

inline Z acosh(Z z) {
  const Arcs found = arcs(z);
  return {fabs(found.height), z.im == z.im ? copysign(found.from_cosine, z.im) : found.from_cosine};
}

inline Z atanh(Z z) {
  if (const double half = modulus(scaled(z, 0.5)); half > large_factor) {
    return {is_infinite(half) ? copysign(0.0, z.re) : z.re / 4 / half / half,
            z.im == z.im ? copysign(pi / 2, z.im) : z.im};
  }
  if (z.re == 0) return {z.re, atan(z.im)};
  const double x = fabs(z.re);
  const double y = z.im;
  // Beside the pole, the square of y would underflow.
  const double real = x == 1 && fabs(y) < 1 / large_factor
                          ? (ln2 - log(fabs(y))) / 2
                          : log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
  return {copysign(real, z.re), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};
}

inline Z asinh(Z z) { return over_i(asin(times_i(z))); }
inline Z atan(Z z) { return over_i(atanh(times_i(z))); }

}  // namespace hearth::ops::math
