// Sums, products and moments, each with a bound on the error of any sound way to compute it.

#include <algorithm>

#include "array/property/reference.hpp"

namespace hearth::test::property {

void Sum::add(Number term) {
  if (!is_inexact(dtype_)) {
    total_ = wrapped(Whole(total_.real()) + Whole(term.real()), dtype_);
    return;
  }
  total_ += term;
  ++roundings_;
  for (const Real part : {term.real(), term.imag()}) {
    if (std::isfinite(part)) magnitude_ += std::abs(part);
    whole_ = whole_ && part == std::trunc(part);
  }
}

void Sum::add_product(Number a, Number b) {
  if (!is_inexact(dtype_)) {
    return add(wrapped(wrapping_product(Whole(a.real()), Whole(b.real())), dtype_));
  }
  ++roundings_;
  if (kind_of(dtype_) != Kind::complex) return add(a.real() * b.real());
  // The standard leaves the parts of a product with an infinity open.
  if (!is_finite(a) || !is_finite(b)) magnitude_ = infinity;
  add(a.real() * b);
  add(a.imag() * Number(-b.imag(), b.real()));
}

Value Sum::value() const {
  if (!is_inexact(dtype_)) return total_;
  const Format& format = format_of(computed_in(dtype_));
  // Whether it overflows on the way depends on the order.
  if (magnitude_ > format.highest / 2) return unspecified;
  if (whole_ && magnitude_ * format.epsilon() <= 1) return {total_, either_zero};
  return {total_, roundings_ * (magnitude_ * format.epsilon() / 2 + format.smallest())};
}

void Product::add(Number factor) {
  if (!is_inexact(dtype_)) {
    total_ = wrapped(wrapping_product(Whole(total_.real()), Whole(factor.real())), dtype_);
    return;
  }
  const bool is_complex = kind_of(dtype_) == Kind::complex;
  total_ = is_complex ? total_ * factor : total_.real() * factor.real();
  ++count_;
  if (!is_finite(factor)) {
    if (is_complex) largest_ = infinity;
  } else if (const Real size = std::abs(factor); size > 0) {
    (size > 1 ? largest_ : smallest_) *= size;
  }
}

Value Product::value() const {
  if (!is_inexact(dtype_)) return total_;
  const Format& format = format_of(computed_in(dtype_));
  if (largest_ > format.highest / 2 || smallest_ < format.smallest_normal) return unspecified;
  if (!is_finite(total_)) return total_;
  return {total_, 2 * count_ * format.epsilon() * std::abs(total_) + either_zero};
}

Value sum_of(const Numbers& terms, DType dtype) {
  Sum sum(dtype);
  for (const Number& term : terms) sum.add(term);
  return sum.value();
}

Value divided(const Value& dividend, Real divisor, DType dtype) {
  const Number quotient = dividend.number / divisor;
  Real size = 0;
  for (const Real part : {quotient.real(), quotient.imag()}) {
    if (std::isfinite(part)) size += std::abs(part);
  }
  const Real rounding = size * format_of(computed_in(dtype)).epsilon() + either_zero;
  return {quotient, dividend.slack / divisor + rounding};
}

Value mean_of(const Numbers& terms, DType dtype) {
  if (terms.empty()) return Number(not_a_number, not_a_number);
  return divided(sum_of(terms, dtype), terms.size(), dtype);
}

Value variance_of(const Numbers& terms, double correction) {
  const auto count = static_cast<Real>(terms.size());
  if (terms.empty() || count <= correction) return not_a_number;
  Real total = 0;
  Real low = infinity;
  Real high = -infinity;
  for (const Number& term : terms) {
    if (!is_finite(term)) return not_a_number;
    total += term.real() - terms[0].real();
    low = std::min(low, term.real());
    high = std::max(high, term.real());
  }
  Real squares = 0;
  for (const Number& term : terms)
    squares += std::pow(term.real() - terms[0].real() - total / count, 2);
  // It is taken in float64, around a point within the data that is itself rounded.
  const Format& format = format_of(float64);
  const Real size = std::max(-low, high);
  if (count * size * size > format.highest / 8) return unspecified;
  const Real reach = high - low + size * format.epsilon();
  const Real error =
      4 * count * (format.epsilon() * reach * (count * reach + size) + format.smallest());
  return {squares / (count - correction), error / (count - correction)};
}

Value root_of(const Value& variance) {
  if (variance.slack == infinity || is_nan(variance.number)) return variance;
  const Real square = variance.number.real();
  const Real low = std::sqrt(std::max<Real>(square - variance.slack, 0));
  const Real high = std::sqrt(square + variance.slack);
  return {(low + high) / 2, (high - low) / 2 + high * format_of(float64).epsilon()};
}

}  // namespace hearth::test::property
