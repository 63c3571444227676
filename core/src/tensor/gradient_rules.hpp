#pragma once

// The derivatives of products and scans, which are the same for a Tensor and for a DNDarray.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/scans.hpp>
#include <hearth/core/tensor_functions.hpp>

namespace hearth::detail {

/// An element's slope is the product of the others. `dy` has the reduced axes, with length 1.
template <class Array>
Array prod_gradient(const Array& x, const Array& dy, const Axes& axes) {
  const Array zeros = sum(x == 0, axes, {.keepdims = true});
  const Array rest = prod(where(x == 0, 1, x), axes, {.keepdims = true, .dtype = float64});
  const auto slope = [](Expr value, Expr count, Expr product, Expr gradient) {
    const Expr others =
        where(value == 0, where(count == 1, product, 0), where(count == 0, product / value, 0));
    return (others * gradient).astype(value.dtype());
  };
  return fuse(slope, x, zeros, rest, dy);
}

/// `dy` without the entries that `include_initial` put in front of the `length` others.
template <class Array>
Array without_initial(const Array& dy, int axis, Index length) {
  Indexers key(axis, Slice{});
  key.emplace_back(Slice{dy.shape(axis) - length});
  return dy.index(key);
}

/// An element's gradient is the sum of those of the results from its own on.
template <class Array>
Array cumulative_sum_gradient(const Array& dy, int axis) {
  Indexers backwards(axis, Slice{});
  backwards.emplace_back(Slice{.step = -1});
  return cumulative_sum(dy.index(backwards), axis).index(backwards);
}

/// Up to a line's first zero the slopes are quotients. That zero has those of a 1 in its place, and
/// the elements after it have none.
template <class Array>
Array cumulative_prod_gradient(const Array& x, const Array& dy, int axis) {
  const Array zeros = cumulative_sum(x == 0, axis);
  const Array factors = where((x == 0) & (zeros == 1), 1, x.astype(float64));
  const Array terms = cumulative_prod(factors, axis) * dy;
  const auto slope = [](Expr value, Expr count, Expr before_zero, Expr all) {
    return where(count == 0, before_zero / value, where((value == 0) & (count == 1), all, 0))
        .astype(value.dtype());
  };
  return fuse(slope, x, zeros, cumulative_sum_gradient(where(zeros == 0, terms, 0), axis),
              cumulative_sum_gradient(terms, axis));
}

}  // namespace hearth::detail
