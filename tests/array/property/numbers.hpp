#pragma once

// The reference's own account of the dtypes: what they hold, and how they convert and promote.

#include <complex>
#include <hearth/core/dtype.hpp>
#include <limits>
#include <vector>

namespace hearth::test::property {

/// Holds every value of every dtype exactly.
using Real = long double;
using Number = std::complex<Real>;
using Numbers = std::vector<Number>;
__extension__ using Whole = __int128;
static_assert(std::numeric_limits<Real>::digits >= 64);

inline constexpr Real infinity = std::numeric_limits<Real>::infinity();
inline constexpr Real not_a_number = std::numeric_limits<Real>::quiet_NaN();

/// An element that a result should have. Each part may be off by `slack` before it is rounded to
/// the dtype. Without any slack, the sign of a zero counts too.
struct Value {
  Value(Real real = 0) : number(real) {}
  Value(Number number, Real slack = 0) : number(number), slack(slack) {}

  Number number;
  Real slack = 0;
};

/// A slack that frees only the sign of a zero.
inline constexpr Real either_zero = std::numeric_limits<Real>::min();
/// Where neither the standard nor the manual says what comes out.
inline const Value unspecified{0, infinity};

enum class Kind : std::uint8_t { boolean, integer, floating, complex };

/// For a complex dtype, of each part.
struct Format {
  Kind kind;
  int digits;  ///< Of the significand, or all bits of an integer.
  Real lowest, highest;
  Real smallest_normal = 1;

  Real epsilon() const { return std::ldexp(Real{1}, 1 - digits); }
  Real smallest() const { return smallest_normal * epsilon(); }
  /// The gap from `x` to the next value away from zero.
  Real spacing(Real x) const;
};

const Format& format_of(DType dtype);
inline Kind kind_of(DType dtype) { return format_of(dtype).kind; }
inline bool is_inexact(DType dtype) { return kind_of(dtype) >= Kind::floating; }

/// What the reference throws where Hearth must throw the error of this name.
struct Refusal {
  const char* error;
};
void refuse_if(bool condition, const char* error);

DType promoted(DType a, DType b);
/// `number` is the dtype of a Scalar.
DType promoted_with_number(DType array, DType number);
/// 16-bit floats are computed in float32.
DType computed_in(DType dtype);
DType real_part_of(DType dtype);
/// float32 for bool and integers.
DType inexact_for(DType dtype);

/// The nearest value of an inexact dtype. 16-bit floats are reached by way of float32.
Real rounded(Real x, DType dtype);
/// Modulo the range of an integer dtype, or whether it is not 0 for bool.
Real wrapped(Whole x, DType dtype);
Whole wrapping_product(Whole a, Whole b);
Number converted(Number x, DType from, DType to);

bool is_nan(Number x);
bool is_finite(Number x);
/// The order of sorting: NaN last, and complex numbers by their real parts first.
bool precedes(Number a, Number b);
bool accepts(const Value& expected, Number actual, DType dtype);

void encode(Number x, DType dtype, void* bytes);
Number decode(const void* bytes, DType dtype);
std::string text(Number x);

}  // namespace hearth::test::property
