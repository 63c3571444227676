#pragma once

#include <hearth/core/scalar.hpp>

#include "array/property/reference.hpp"

namespace hearth::test::property {

/// A number as Hearth and as the reference take it.
struct Constant {
  Scalar scalar;
  Reference value;  ///< Of shape (), with the dtype of the Scalar.
};

Constant constant_of(Number number, DType dtype);

/// Seeded choices, which are the same on every rank and with every standard library.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits();
  Index below(Index limit) { return static_cast<Index>(bits() % limit); }
  /// Both ends included.
  Index between(Index low, Index high) { return low + below(high - low + 1); }
  bool one_in(Index count) { return below(count) == 0; }
  Index among(const Shape& choices) { return choices[below(choices.size())]; }

  /// Often 0 or 1, and mostly shorter than the ranks are many.
  Index extent();
  /// Now and then with an axis that is longer than a vector, or than a block of the CPU's loops.
  Shape shape(int least_axes, int most_axes);
  /// One that broadcasts to `shape`.
  Shape narrower(const Shape& shape);
  /// One that `shape` broadcasts to.
  Shape wider(const Shape& shape);
  /// One that broadcasts with `shape`.
  Shape matching(const Shape& shape) { return narrower(wider(shape)); }
  Shape order(int ndim);

  /// These may count from the end.
  int axis(int ndim) { return static_cast<int>(between(-ndim, ndim - 1)); }
  std::optional<int> axis_or_none(int ndim);
  Shape distinct_axes(int ndim, int count);
  Axes axes(int ndim);

  DType dtype(Kind lowest = Kind::boolean, Kind highest = Kind::complex);
  /// Often the same, and otherwise any.
  DType dtype_beside(DType other) { return one_in(2) ? other : dtype(); }

  /// Small whole numbers with many ties, or ones that use all their digits, or those with the
  /// extremes and special values of the dtype among them.
  Reference values(const Shape& shape, DType dtype);
  Constant constant(Kind highest = Kind::complex);
  /// Valid for an axis of this extent, and negative too if the dtype allows.
  Reference indices(const Shape& shape, Index extent);

 private:
  enum class Style : std::uint8_t { small, ordinary, special };
  Real real(DType dtype, Style style);

  std::uint64_t state_;
};

}  // namespace hearth::test::property
