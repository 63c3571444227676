#pragma once

// A serial array, and the plain loops that the references of all operations are made of.

#include <functional>
#include <hearth/core/shape.hpp>
#include <optional>

#include "array/property/numbers.hpp"

namespace hearth::test::property {

struct Reference {
  Shape shape;
  DType dtype = float64;
  std::vector<Value> values;  ///< In row order.

  int ndim() const { return shape.size(); }
  Index size() const { return static_cast<Index>(values.size()); }
  /// `index` may be one into any shape that this broadcasts to.
  Number at(const Shape& index) const;
  Number operator[](Index position) const { return values[position].number; }
};

using References = std::vector<Reference>;

Index count_of(const Shape& shape);
/// The place in row order, with broadcasting.
Index position_of(const Shape& index, const Shape& shape);
/// In row order.
void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& visit);
Reference tabulate(const Shape& shape, DType dtype,
                   const std::function<Value(const Shape&)>& element);

Shape broadcast(const Shape& a, const Shape& b);
/// `shape` with another entry at `axis`.
Shape with(Shape shape, int axis, Index entry);
Shape without(Shape shape, int axis);
/// `axis` counted from the front.
inline int from_front(Index axis, int ndim) {
  return static_cast<int>(axis < 0 ? axis + ndim : axis);
}
/// Whether `axes`, which may count from the end, holds `axis`.
bool names(const Axes& axes, int axis, int ndim);
inline Index modulo(Index a, Index b) { return (a % b + b) % b; }

Numbers numbers_of(const Reference& x);
Reference cast(const Reference& x, DType dtype);
Reference reshaped(Reference x, const Shape& shape);
Reference flattened(const Reference& x);
Reference permuted(const Reference& x, const Shape& order);
Reference joined(const References& parts, int axis);
/// Entry i of `axis` is the operand's entry `source(i)`.
Reference picked(const Reference& x, int axis, Index length,
                 const std::function<Index(Index)>& source);
/// `fold` gets the elements of each result in row order.
Reference reduced(const Reference& x, const Axes& axes, bool keepdims, DType dtype,
                  const std::function<Value(const Numbers&)>& fold);
/// Replaces each line along `axis` with one of `length`.
Reference along_lines(const Reference& x, int axis, Index length, DType dtype,
                      const std::function<std::vector<Value>(const Numbers&)>& transform);

/// A sum, with the slack that any order of adding in `dtype` needs. For bool it is an or.
class Sum {
 public:
  explicit Sum(DType dtype) : dtype_(dtype) {}

  void add(Number term);
  void add_product(Number a, Number b);
  Value value() const;

 private:
  DType dtype_;
  Number total_;
  Real magnitude_ = 0;  // Of the finite terms.
  Index roundings_ = 0;
  bool whole_ = true;
};

/// A product, in the same way.
class Product {
 public:
  explicit Product(DType dtype) : dtype_(dtype) {}

  void add(Number factor);
  Value value() const;

 private:
  DType dtype_;
  Number total_ = 1;
  Real largest_ = 1, smallest_ = 1;  // That any part of it can reach.
  Index count_ = 0;
};

Value sum_of(const Numbers& terms, DType dtype);
/// With the slack of one more rounding in `dtype`.
Value divided(const Value& dividend, Real divisor, DType dtype);
Value mean_of(const Numbers& terms, DType dtype);
Value variance_of(const Numbers& terms, double correction);
Value root_of(const Value& variance);

}  // namespace hearth::test::property
