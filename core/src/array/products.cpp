// The products that stand on matmul and on the map and reduce drivers.

#include <algorithm>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/products.hpp>

#include "array/capacity.hpp"
#include "array/layout.hpp"
#include "array/matmul.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "tensor/promotion.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::fail;

void check_operands(const char* op, const DNDarray& a, const DNDarray& b) {
  detail::check_same_device(op, a.local(), b.local());
  detail::check_same_ranks(op, a.comm(), b.comm());
  detail::promoted(op, a.dtype(), b.dtype());
}

/// Where `axis` is among `axes`, or their number.
int place_of(const Shape& axes, std::optional<int> axis) {
  return static_cast<int>(std::find(axes.begin(), axes.end(), axis.value_or(-1)) - axes.begin());
}

Shape joined(Shape first, const Shape& second) {
  for (const Index value : second) first.push_back(value);
  return first;
}

Shape extents_of(const DNDarray& x, const Shape& axes) {
  Shape extents;
  for (const Index axis : axes) extents.push_back(x.shape()[axis]);
  return extents;
}

/// Counted from the front, and checked to be distinct.
Shape summed_axes(const DNDarray& x, Shape axes) {
  detail::checked_axes("tensordot", Axes(axes), x.ndim());
  for (Index& axis : axes) axis = detail::checked_axis("tensordot", axis, x.ndim());
  return axes;
}

/// The others, with the split axis first: merged with those after it, it still cuts into runs.
Shape free_axes(const DNDarray& x, const Shape& summed) {
  Shape axes;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (place_of(summed, axis) < summed.size()) continue;
    axes.insert_at(axis == x.split() ? 0 : axes.size(), axis);
  }
  return axes;
}

/// `x` as a matrix of its free axes by its summed ones.
DNDarray as_matrix(const DNDarray& x, const Shape& free, const Shape& summed) {
  const int place = place_of(summed, x.split());
  if (place > 0 && place < summed.size()) {
    return as_matrix(x.resplit(static_cast<int>(summed[0])), free, summed);
  }
  const Shape shape{detail::product(extents_of(x, free)), detail::product(extents_of(x, summed))};
  Partition cut(shape);
  if (const auto split = x.split()) {
    const int axis = place < summed.size() ? 1 : 0;
    Counts counts = x.partition().counts();
    for (Index& count : counts) count *= shape[axis] / std::max<Index>(x.shape()[*split], 1);
    cut = Partition(shape, axis, counts);
  }
  return {x.local().permute(joined(free, summed)).reshape(cut.local_shape(x.comm().rank())), cut,
          x.comm()};
}

/// Gives the product of two such matrices its free axes back, of which `a` has the first `from_a`.
DNDarray unfolded(const DNDarray& matrix, const Shape& shape, int from_a,
                  const DNDarray* cut_like) {
  if (!matrix.split()) return matrix.reshape(shape);
  const int axis = matrix.split() == 0 ? 0 : std::min(from_a, shape.size() - 1);
  if (cut_like == nullptr) {
    return shape.size() < 2 ? matrix.resplit().reshape(shape) : matrix.reshape(shape, axis);
  }
  const Partition cut = cut_like->partition().same_cut(shape, axis);
  return {matrix.local().reshape(cut.local_shape(matrix.comm().rank())), cut, matrix.comm()};
}

}  // namespace

DNDarray tensordot(const DNDarray& a, const DNDarray& b, const Shape& a_axes, const Shape& b_axes) {
  check_operands("tensordot", a, b);
  Shape a_summed = summed_axes(a, a_axes);
  Shape b_summed = summed_axes(b, b_axes);
  if (extents_of(a, a_summed) != extents_of(b, b_summed)) {
    fail<ValueError>("tensordot: axes {} of shape {} do not match axes {} of shape {}", a_axes,
                     a.shape(), b_axes, b.shape());
  }
  // The pairs may come in any order, so a split one goes first.
  const int a_place = place_of(a_summed, a.split());
  const int place = a_place < a_summed.size() ? a_place : place_of(b_summed, b.split());
  if (place < a_summed.size()) {
    std::swap(a_summed[0], a_summed[place]);
    std::swap(b_summed[0], b_summed[place]);
  }
  const Shape a_free = free_axes(a, a_summed);
  const Shape b_free = free_axes(b, b_summed);
  const Shape shape = joined(extents_of(a, a_free), extents_of(b, b_free));
  detail::checked_size("tensordot", shape);
  for (const DNDarray* x : {&a, &b}) detail::check_dense_capacity("tensordot", *x);

  const DNDarray left = as_matrix(a, a_free, a_summed);
  const DNDarray right = as_matrix(b, b_free, b_summed);
  const DNDarray* cut_like = right.split() == 0 ? &b : nullptr;
  if (left.split() == 0) cut_like = &a;
  const DNDarray result =
      unfolded(detail::matmul_in_panels(left, right.transpose(0, 1), std::nullopt, "tensordot"),
               shape, a_free.size(), cut_like);

  Shape order;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    if (const int at = place_of(a_free, axis); at < a_free.size()) order.push_back(at);
  }
  for (int axis = 0; axis < b.ndim(); ++axis) {
    if (const int at = place_of(b_free, axis); at < b_free.size())
      order.push_back(a_free.size() + at);
  }
  return result.permute(order);
}

DNDarray tensordot(const DNDarray& a, const DNDarray& b, int axes) {
  if (axes < 0 || axes > std::min(a.ndim(), b.ndim())) {
    fail<ValueError>("tensordot: cannot sum over {} axes of shapes {} and {}", axes, a.shape(),
                     b.shape());
  }
  Shape a_axes;
  Shape b_axes;
  for (int i = 0; i < axes; ++i) {
    a_axes.push_back(a.ndim() - axes + i);
    b_axes.push_back(i);
  }
  return tensordot(a, b, a_axes, b_axes);
}

DNDarray vecdot(const DNDarray& a, const DNDarray& b, int axis) {
  if (axis >= 0 && a.ndim() != b.ndim()) {
    fail<IndexError>("vecdot: axis {} is ambiguous for shapes {} and {}; count it from the end",
                     axis, a.shape(), b.shape());
  }
  if (a.shape()[detail::checked_axis("vecdot", axis, a.ndim())] !=
      b.shape()[detail::checked_axis("vecdot", axis, b.ndim())]) {
    fail<ValueError>("vecdot: shapes {} and {} differ along axis {}", a.shape(), b.shape(), axis);
  }
  const DType dtype = detail::promoted("vecdot", a.dtype(), b.dtype());
  const auto multiply = [dtype](std::span<detail::Operand<Expr>> pair) {
    const Expr x = std::get<Expr>(pair[0]).astype(detail::compute_dtype(dtype));
    return (is_complex(dtype) ? conj(x) : x) * std::get<Expr>(pair[1]);
  };
  return sum(detail::evaluate(detail::Formula("vecdot", multiply), a, b), axis).astype(dtype);
}

DNDarray outer(const DNDarray& a, const DNDarray& b) {
  check_operands("outer", a, b);
  if (a.ndim() != 1 || b.ndim() != 1) {
    fail<ValueError>("outer: expected two vectors, got shapes {} and {}; reshape them first",
                     a.shape(), b.shape());
  }
  const auto multiply = [](std::span<detail::Operand<Expr>> pair) {
    return std::get<Expr>(pair[0]) * std::get<Expr>(pair[1]);
  };
  return detail::evaluate(detail::Formula("outer", multiply), a[{ellipsis, newaxis}], b);
}

}  // namespace hearth
