#pragma once

// The headers of this folder are compiled by both the host compiler and NVRTC (with
// -default-device), so they use no standard header.

#include <hearth/core/half.hpp>

#if !defined(__CUDACC_RTC__) && defined(__x86_64__) && defined(HEARTH_HAS_LIBMVEC) && \
    !defined(__clang__)
// glibc declares its vector variants only under -ffast-math, which would break NaN and infinity.
#define HEARTH_VECTOR_1(name)                                 \
  [[gnu::simd("notinbranch")]] float name##f(float) noexcept; \
  [[gnu::simd("notinbranch")]] double name(double) noexcept;
#define HEARTH_VECTOR_2(name)                                        \
  [[gnu::simd("notinbranch")]] float name##f(float, float) noexcept; \
  [[gnu::simd("notinbranch")]] double name(double, double) noexcept;
extern "C" {
HEARTH_VECTOR_1(acos)
HEARTH_VECTOR_1(acosh)
HEARTH_VECTOR_1(asin)
HEARTH_VECTOR_1(asinh)
HEARTH_VECTOR_1(atan)
HEARTH_VECTOR_1(atanh)
HEARTH_VECTOR_1(cos)
HEARTH_VECTOR_1(cosh)
HEARTH_VECTOR_1(exp)
HEARTH_VECTOR_1(exp2)
HEARTH_VECTOR_1(expm1)
HEARTH_VECTOR_1(log)
HEARTH_VECTOR_1(log10)
HEARTH_VECTOR_1(log1p)
HEARTH_VECTOR_1(log2)
HEARTH_VECTOR_1(sin)
HEARTH_VECTOR_1(sinh)
HEARTH_VECTOR_1(tan)
HEARTH_VECTOR_1(tanh)
HEARTH_VECTOR_2(atan2)
HEARTH_VECTOR_2(hypot)
}
#undef HEARTH_VECTOR_1
#undef HEARTH_VECTOR_2
#endif

namespace hearth::ops {

namespace kind {
constexpr unsigned boolean = 1, integer = 2, floating = 4, complex = 8;
constexpr unsigned bits = boolean | integer;
constexpr unsigned inexact = floating | complex;
constexpr unsigned real = integer | floating;
constexpr unsigned number = real | complex;
constexpr unsigned ordered = boolean | real;
constexpr unsigned any = boolean | number;
}  // namespace kind

/// Has the layout of std::complex.
template <class T>
struct Complex {
  using value_type = T;
  T re;
  T im;

  T real() const { return re; }
  T imag() const { return im; }

  friend Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  // Divides by the larger part first, so that no square overflows.
  friend Complex operator/(Complex a, Complex b) {
    if (b.im == 0) return {a.re / b.re, a.im / b.re};
    if ((b.re < 0 ? -b.re : b.re) >= (b.im < 0 ? -b.im : b.im)) {
      const T ratio = b.im / b.re;
      const T scale = b.re + b.im * ratio;
      return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
    }
    const T ratio = b.re / b.im;
    const T scale = b.re * ratio + b.im;
    return {(a.re * ratio + a.im) / scale, (a.im * ratio - a.re) / scale};
  }
  friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend bool operator!=(Complex a, Complex b) { return a.re != b.re || a.im != b.im; }
};

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <class T>
inline constexpr bool is_bool = is_same<T, bool>;
template <class T>
inline constexpr bool is_16_bit = is_same<T, Half> || is_same<T, BFloat16>;
template <class T>
inline constexpr bool is_float = is_same<T, float> || is_same<T, double>;
template <class T>
inline constexpr bool is_complex = is_same<T, Complex<float>> || is_same<T, Complex<double>>;
template <class T>
inline constexpr bool is_integer = !is_bool<T> && !is_16_bit<T> && !is_float<T> && !is_complex<T>;

template <class T>
constexpr bool is_signed() {
  return T(-1) < T(0);
}

/// The conversion behind `astype`. Complex to real keeps the real part. Floats go to integers
/// through 64 bits, with NaN as 0 and saturation there, so that all devices agree.
template <class To, class From>
inline To convert(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_16_bit<From>) {
    return convert<To>(static_cast<float>(x));
  } else if constexpr (is_bool<To>) {
    return x != From{};
  } else if constexpr (is_complex<To> && is_complex<From>) {
    return {static_cast<typename To::value_type>(x.re), static_cast<typename To::value_type>(x.im)};
  } else if constexpr (is_complex<To>) {
    return {static_cast<typename To::value_type>(x), 0};
  } else if constexpr (is_complex<From>) {
    return convert<To>(x.re);
  } else if constexpr (is_16_bit<To>) {
    return To(static_cast<float>(x));
  } else if constexpr (is_float<From> && is_integer<To>) {
    constexpr long long largest = 0x7fffffffffffffff;
    if (x != x) return 0;
    if (x < From(0x1p63)) {
      return static_cast<To>(x < From(-0x1p63) ? -largest - 1 : static_cast<long long>(x));
    }
    if (is_signed<To>()) return static_cast<To>(largest);
    return static_cast<To>(x < From(0x1p64) ? static_cast<unsigned long long>(x) : ~0ULL);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse)
  }
}

namespace math {

#ifdef __CUDACC_RTC__
#define HEARTH_LIBM(name) ::name
#else
#define HEARTH_LIBM(name) __builtin_##name
#endif
#define HEARTH_MATH_1(name)                                      \
  inline float name(float x) { return HEARTH_LIBM(name##f)(x); } \
  inline double name(double x) { return HEARTH_LIBM(name)(x); }
#define HEARTH_MATH_2(name)                                                  \
  inline float name(float a, float b) { return HEARTH_LIBM(name##f)(a, b); } \
  inline double name(double a, double b) { return HEARTH_LIBM(name)(a, b); }

HEARTH_MATH_1(acos)
HEARTH_MATH_1(acosh)
HEARTH_MATH_1(asin)
HEARTH_MATH_1(asinh)
HEARTH_MATH_1(atan)
HEARTH_MATH_1(atanh)
HEARTH_MATH_1(ceil)
HEARTH_MATH_1(cos)
HEARTH_MATH_1(cosh)
HEARTH_MATH_1(exp)
HEARTH_MATH_1(exp2)
HEARTH_MATH_1(expm1)
HEARTH_MATH_1(fabs)
HEARTH_MATH_1(floor)
HEARTH_MATH_1(log)
HEARTH_MATH_1(log1p)
HEARTH_MATH_1(log2)
HEARTH_MATH_1(rint)
HEARTH_MATH_1(sin)
HEARTH_MATH_1(sinh)
HEARTH_MATH_1(sqrt)
HEARTH_MATH_1(tan)
HEARTH_MATH_1(tanh)
HEARTH_MATH_1(trunc)
HEARTH_MATH_2(atan2)
HEARTH_MATH_2(copysign)
HEARTH_MATH_2(fmod)
HEARTH_MATH_2(hypot)
HEARTH_MATH_2(pow)

inline double log10(double x) { return HEARTH_LIBM(log10)(x); }
/// Through double, since glibc's vector form for float misses whole results: 2.0000002 for 100.
inline float log10(float x) { return static_cast<float>(log10(static_cast<double>(x))); }

#undef HEARTH_MATH_1
#undef HEARTH_MATH_2
#undef HEARTH_LIBM

template <class T>
inline T infinity() {
  return detail::same_bits<float>(0x7f800000U);
}

constexpr double pi = 3.14159265358979323846;
constexpr double ln2 = 0.69314718055994530942;
constexpr double ln10 = 2.30258509299404568402;

}  // namespace math
}  // namespace hearth::ops
