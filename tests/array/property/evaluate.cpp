// The manual's rules of promotion, around the reference of an elementwise function.

#include "array/property/functions.hpp"

namespace hearth::test::property {
namespace {

using enum Function::Trait;

/// The dtype in which `function` works.
DType working_dtype(const Function& function, const Term& a, const Term& b) {
  if (function.has(reads_bool)) return bool_;
  DType dtype = common_dtype(a, b);
  // Integers are compared with a number as it is, and not as float32 would hold it.
  if (function.has(gives_bool) && a.is_number != b.is_number) {
    const DType array = (a.is_number ? b : a).value.dtype;
    const DType number = (a.is_number ? a : b).value.dtype;
    if (!is_inexact(array) && is_inexact(number)) dtype = number;
  }
  if (function.whole == nullptr && function.real != nullptr) dtype = inexact_for(dtype);
  const bool takes[] = {function.has(takes_bool), function.whole != nullptr,
                        function.real != nullptr, function.complex != nullptr};
  refuse_if(!takes[static_cast<int>(kind_of(dtype))], "TypeError");
  return dtype;
}

Reference prepared(const Function& function, const Term& term, DType dtype) {
  if (!function.has(gives_bool) || !term.is_number) return held_as(term, computed_in(dtype));
  return is_inexact(dtype) ? cast(term.value, dtype) : term.value;
}

Value whole_result(const Function& function, Number a, Number b, DType dtype) {
  const Whole result = function.whole(Whole(a.real()), Whole(b.real()));
  const bool inverts_bool = dtype == bool_ && result < 0;
  return wrapped(inverts_bool ? result & 1 : result, dtype);
}

Value inexact_result(const Function& function, Number a, Number b, DType dtype) {
  const bool is_complex = kind_of(dtype) == Kind::complex;
  Value result =
      is_complex ? function.complex(a, b, dtype) : function.real(a.real(), b.real(), dtype);
  const int ulps = is_complex ? function.complex_ulps : function.real_ulps;
  const Format& format = format_of(computed_in(dtype));
  const Real size = std::abs(result.number);
  // The special values of complex functions have a test of their own.
  if (is_complex && ulps > 0 && !(is_finite(a) && is_finite(b) && size < format.highest)) {
    return unspecified;
  }
  if (is_complex && ulps > 0) result.slack += either_zero;
  if (ulps > 0 && size > 0 && std::isfinite(size)) {
    result.slack += ulps * (size * format.epsilon() + format.smallest());
  }
  result.number = converted(result.number, complex128, computed_in(dtype));
  if (!is_finite(result.number) && result.slack < infinity) result.slack = 0;
  return result;
}

}  // namespace

DType common_dtype(const Term& a, const Term& b) {
  if (a.is_number) return promoted_with_number(b.value.dtype, a.value.dtype);
  if (b.is_number) return promoted_with_number(a.value.dtype, b.value.dtype);
  return promoted(a.value.dtype, b.value.dtype);
}

Reference held_as(const Term& term, DType dtype) {
  Reference held = cast(term.value, dtype);
  refuse_if(term.is_number && kind_of(dtype) == Kind::integer &&
                kind_of(term.value.dtype) == Kind::integer && held[0] != term.value[0],
            "ValueError");
  return held;
}

Reference evaluate(const Function& function, const Term& a, const Term& b) {
  const Shape shape = broadcast(a.value.shape, b.value.shape);
  const DType dtype = working_dtype(function, a, b);
  const Reference left = prepared(function, a, dtype);
  const Reference right = prepared(function, b, dtype);
  DType result = function.has(gives_real) ? real_part_of(dtype) : dtype;
  if (function.has(gives_bool)) result = bool_;
  return tabulate(shape, result, [&](const Shape& index) {
    return (is_inexact(dtype) ? inexact_result : whole_result)(function, left.at(index),
                                                               right.at(index), dtype);
  });
}

}  // namespace hearth::test::property
