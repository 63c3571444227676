#include "array/property/numbers.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace hearth::test::property {
namespace {

constexpr Format formats[] = {
    {Kind::boolean, 1, 0, 1},
    {Kind::integer, 8, -0x1p7L, 0x1p7L - 1},
    {Kind::integer, 16, -0x1p15L, 0x1p15L - 1},
    {Kind::integer, 32, -0x1p31L, 0x1p31L - 1},
    {Kind::integer, 64, -0x1p63L, 0x1p63L - 1},
    {Kind::integer, 8, 0, 0x1p8L - 1},
    {Kind::integer, 16, 0, 0x1p16L - 1},
    {Kind::integer, 32, 0, 0x1p32L - 1},
    {Kind::integer, 64, 0, 0x1p64L - 1},
    {Kind::floating, 11, -65504, 65504, 0x1p-14L},
    {Kind::floating, 8, -0x1.fep127L, 0x1.fep127L, 0x1p-126L},
    {Kind::floating, 24, -0x1.fffffep127L, 0x1.fffffep127L, 0x1p-126L},
    {Kind::floating, 53, -0x1.fffffffffffffp1023L, 0x1.fffffffffffffp1023L, 0x1p-1022L},
    {Kind::complex, 24, -0x1.fffffep127L, 0x1.fffffep127L, 0x1p-126L},
    {Kind::complex, 53, -0x1.fffffffffffffp1023L, 0x1.fffffffffffffp1023L, 0x1p-1022L},
};

// NumPy's letters in the order of the dtypes, with E for bfloat16, and a dash for none.
constexpr const char* promotions[] = {
    "?bhilBHILeEfdFD", "bbhilhil-eEfdFD", "hhhilhil-eEfdFD", "iiiiliil-eEfdFD", "llllllll-eEfdFD",
    "BhhilBHILeEfdFD", "HiiilHHILeEfdFD", "IllllIIILeEfdFD", "L----LLLLeEfdFD", "eeeeeeeeeeffdFD",
    "EEEEEEEEEfEfdFD", "ffffffffffffdFD", "dddddddddddddDD", "FFFFFFFFFFFFDFD", "DDDDDDDDDDDDDDD"};

/// The fields of a 16-bit float.
struct Fields {
  explicit Fields(DType dtype)
      : format(format_of(dtype)), fraction(format.digits - 1), top((1 << (15 - fraction)) - 1) {}

  std::uint16_t encode(Real x) const {
    const Real size = std::abs(x);
    int bits = (top << fraction) | (std::isnan(x) ? 1 << (fraction - 1) : 0);
    if (std::isfinite(x)) {
      const Real step = format.spacing(size);
      bits = (std::ilogb(step / format.smallest()) << fraction) + static_cast<int>(size / step);
    }
    return bits | (std::signbit(x) ? 0x8000 : 0);
  }

  Real decode(std::uint16_t bits) const {
    const int exponent = bits >> fraction & top;
    const int rest = bits & ((1 << fraction) - 1);
    Real size = rest * format.smallest();
    if (exponent > 0) size = std::ldexp(size + format.smallest_normal, exponent - 1);
    if (exponent == top) size = rest == 0 ? infinity : not_a_number;
    return std::copysign(size, bits >= 0x8000 ? -1 : 1);
  }

  const Format& format;
  int fraction;
  int top;
};

bool accepts_part(Real expected, Real slack, Real actual, DType dtype) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (slack > 0) {
    return rounded(expected - slack, dtype) <= actual && actual <= rounded(expected + slack, dtype);
  }
  return rounded(expected, dtype) == actual && std::signbit(expected) == std::signbit(actual);
}

}  // namespace

Real Format::spacing(Real x) const {
  return std::ldexp(epsilon(), std::ilogb(std::max(std::abs(x), smallest_normal)));
}

const Format& format_of(DType dtype) { return formats[static_cast<int>(dtype)]; }

void refuse_if(bool condition, const char* error) {
  if (condition) throw Refusal{error};
}

DType promoted(DType a, DType b) {
  const char letter = promotions[static_cast<int>(a)][static_cast<int>(b)];
  refuse_if(letter == '-', "TypeError");
  return static_cast<DType>(std::strchr(promotions[0], letter) - promotions[0]);
}

DType promoted_with_number(DType array, DType number) {
  if (kind_of(number) <= kind_of(array)) return array;
  if (kind_of(number) == Kind::integer) return number;
  return promoted(array, number == float64 ? float32 : complex64);
}

DType computed_in(DType dtype) { return dtype == float16 || dtype == bfloat16 ? float32 : dtype; }

DType real_part_of(DType dtype) {
  if (dtype == complex64) return float32;
  return dtype == complex128 ? float64 : dtype;
}

DType inexact_for(DType dtype) { return is_inexact(dtype) ? dtype : float32; }

Real rounded(Real x, DType dtype) {
  const Format& format = format_of(dtype);
  if (format.digits == 53) return static_cast<double>(x);
  x = static_cast<float>(x);
  if (format.digits == 24 || !std::isfinite(x)) return x;
  const Real nearest = std::rint(x / format.spacing(x)) * format.spacing(x);
  return std::abs(nearest) > format.highest ? x * infinity : nearest;
}

Real wrapped(Whole x, DType dtype) {
  if (dtype == bool_) return x != 0 ? 1 : 0;
  const Format& format = format_of(dtype);
  const auto lowest = static_cast<Whole>(format.lowest);
  return static_cast<Real>(((x - lowest) & ((Whole{1} << format.digits) - 1)) + lowest);
}

Whole wrapping_product(Whole a, Whole b) {
  const std::uint64_t product = static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
  return product;
}

Number converted(Number x, DType from, DType to) {
  if (to == bool_) return x != Number(0) ? 1 : 0;
  if (is_inexact(to)) {
    return {rounded(x.real(), to), kind_of(to) == Kind::complex ? rounded(x.imag(), to) : 0};
  }
  if (std::isnan(x.real())) return 0;
  // A float saturates in 64 bits, and wraps from there.
  const Real highest =
      format_of(is_inexact(from) && format_of(to).lowest < 0 ? int64 : uint64).highest;
  return wrapped(static_cast<Whole>(std::clamp(x.real(), -0x1p63L, highest)), to);
}

bool is_nan(Number x) { return std::isnan(x.real()) || std::isnan(x.imag()); }

bool is_finite(Number x) { return std::isfinite(x.real()) && std::isfinite(x.imag()); }

bool precedes(Number a, Number b) {
  const auto less = [](Real x, Real y) { return x < y || (std::isnan(y) && !std::isnan(x)); };
  return less(a.real(), b.real()) || (!less(b.real(), a.real()) && less(a.imag(), b.imag()));
}

bool accepts(const Value& expected, Number actual, DType dtype) {
  if (expected.slack == infinity) return true;
  if (!is_inexact(dtype)) return expected.number == actual;
  return accepts_part(expected.number.real(), expected.slack, actual.real(), dtype) &&
         (kind_of(dtype) != Kind::complex ||
          accepts_part(expected.number.imag(), expected.slack, actual.imag(), dtype));
}

void encode(Number x, DType dtype, void* bytes) {
  const auto whole = static_cast<std::uint64_t>(is_inexact(dtype) ? 0 : Whole(x.real()));
  const std::complex<float> narrow(x);
  const std::complex<double> wide(x);
  if (!is_inexact(dtype)) {
    std::memcpy(bytes, &whole, itemsize(dtype));
  } else if (itemsize(dtype) == 2) {
    const std::uint16_t bits = Fields(dtype).encode(x.real());
    std::memcpy(bytes, &bits, sizeof bits);
  } else {
    const bool is_wide = real_part_of(dtype) == float64;
    std::memcpy(bytes, is_wide ? static_cast<const void*>(&wide) : &narrow, itemsize(dtype));
  }
}

Number decode(const void* bytes, DType dtype) {
  if (is_inexact(dtype) && itemsize(dtype) > 2) {
    float narrow[2] = {};
    double wide[2] = {};
    const bool is_wide = real_part_of(dtype) == float64;
    std::memcpy(is_wide ? static_cast<void*>(wide) : narrow, bytes, itemsize(dtype));
    return is_wide ? Number(wide[0], wide[1]) : Number(narrow[0], narrow[1]);
  }
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, itemsize(dtype));
  if (is_inexact(dtype)) return Fields(dtype).decode(bits);
  // A bool that is neither 0 nor 1 must show.
  return wrapped(bits, dtype == bool_ ? uint8 : dtype);
}

std::string text(Number x) {
  char digits[80];
  if (x.imag() == 0 && !std::signbit(x.imag())) {
    std::snprintf(digits, sizeof digits, "%.20Lg", x.real());
  } else {
    std::snprintf(digits, sizeof digits, "%.20Lg%+.20Lgj", x.real(), x.imag());
  }
  return digits;
}

}  // namespace hearth::test::property
