#pragma once

// Local work on lines of keys, which are the last axis of a contiguous tensor.

#include <hearth/core/sorting.hpp>

#include "base/shapes.hpp"

namespace hearth::detail {

/// A tensor seen as a matrix, with a row for each line along some of its axes.
class Lines {
 public:
  Lines(int ndim, AxisMask axes);
  static Lines along(int ndim, int axis) { return {ndim, AxisMask{1} << axis}; }

  /// [lines, length]
  Shape matrix_shape(const Shape& shape) const;
  /// A view with the lines' axes last.
  Tensor arranged(const Tensor& x) const { return x.detach().permute(order_); }
  /// The inverse of `arranged` and a reshape, in row order.
  Tensor restored(const Tensor& matrix, const Shape& shape) const;

 private:
  Shape order_;
  int others_ = 0;
};

/// Sorts in place.
void sort_keys(const Tensor& keys);
/// The same, and returns where in its line each key was. Stable.
Tensor order_keys(const Tensor& keys);
/// The same, where the keys come with rising `positions` below `limit`. Those are moved in place.
void sort_with_positions(const Tensor& keys, const Tensor& positions, Index limit);

/// For each query, how many of the sorted keys come before it.
Tensor search_keys(const Tensor& keys, const Tensor& queries, Side side);

/// From each row of a matrix, the elements at that row of `places`, which are in range.
Tensor take_in_lines(const Tensor& matrix, const Tensor& places);

}  // namespace hearth::detail
