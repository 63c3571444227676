// Adding, dropping, reordering and reversing axes.

#include "array/axes.hpp"

#include <hearth/core/manipulation.hpp>

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace detail {

void check_has_axes(const char* op, const DNDarray& x, int least) {
  if (x.ndim() < least) {
    fail<ValueError>("{}: expected {} or more axes, got shape {}", op, least, x.shape());
  }
}

Indexers at_axis(int axis, const Indexer& entry) {
  Indexers key(axis + 1, Slice{});
  key.back() = entry;
  return key;
}

DNDarray index_axis(const DNDarray& x, int axis, const Indexer& entry) {
  return x.index(at_axis(axis, entry));
}

DNDarray with_new_axes(const DNDarray& x, int before, int after) {
  Indexers key(before + 1 + after, newaxis);
  key[before] = ellipsis;
  return x.index(key);
}

Partition partition_along(const char* op, const DNDarray& x, const Shape& shape,
                          std::optional<int> axis) {
  checked_size(op, shape);
  if (x.split() && x.split() != axis) return x.partition().same_cut(shape, *x.split());
  return {shape, x.split(), x.comm().size()};
}

}  // namespace detail

using detail::check_has_axes;
using detail::checked_axes;
using detail::checked_axis;
using detail::fail;
using detail::has_axis;

DNDarray permute_dims(const DNDarray& x, const Shape& axes) {
  return x.permute(detail::checked_permutation("permute_dims", axes, x.ndim()));
}

DNDarray swapaxes(const DNDarray& x, int axis0, int axis1) {
  const int first = checked_axis("swapaxes", axis0, x.ndim());
  return x.transpose(first, checked_axis("swapaxes", axis1, x.ndim()));
}

DNDarray matrix_transpose(const DNDarray& x) {
  check_has_axes("matrix_transpose", x, 2);
  return x.transpose(-2, -1);
}

DNDarray moveaxis(const DNDarray& x, const Axes& source, const Axes& destination) {
  const Shape& from = source.list();
  const Shape& to = destination.list();
  if (from.size() != to.size()) {
    fail<ValueError>("moveaxis: the axes {} need as many destinations, got {}", from, to);
  }
  const auto moved = checked_axes("moveaxis", Axes(from), x.ndim());
  const auto taken = checked_axes("moveaxis", Axes(to), x.ndim());
  Shape order = Shape::filled(x.ndim(), 0);
  for (int k = 0; k < from.size(); ++k) order[checked_axis("moveaxis", to[k], x.ndim())] = from[k];
  int next = 0;
  for (int place = 0; place < x.ndim(); ++place) {
    if (has_axis(taken, place)) continue;
    while (has_axis(moved, next)) ++next;
    order[place] = next++;
  }
  return x.permute(order);
}

DNDarray expand_dims(const DNDarray& x, int axis) {
  axis = checked_axis("expand_dims", axis, x.ndim() + 1);
  Shape shape = x.shape();
  shape.insert_at(axis, 1);
  detail::checked_size("expand_dims", shape);
  return detail::index_axis(x, axis, newaxis);
}

DNDarray squeeze(const DNDarray& x, const Axes& axes) {
  const auto named = checked_axes("squeeze", axes, x.ndim());
  Indexers key(x.ndim(), Slice{});
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!has_axis(named, axis)) continue;
    if (x.shape(axis) == 1) {
      key[axis] = Index{0};
    } else if (!axes.is_all()) {
      fail<ValueError>("squeeze: axis {} of shape {} does not have length 1", axis, x.shape());
    }
  }
  return x.index(key);
}

DNDarray flip(const DNDarray& x, const Axes& axes) {
  const auto named = checked_axes("flip", axes, x.ndim());
  Indexers key(x.ndim());
  for (int axis = 0; axis < x.ndim(); ++axis) {
    key[axis] = Slice{.step = has_axis(named, axis) ? -1 : 1};
  }
  return x.index(key);
}

DNDarray flipud(const DNDarray& x) {
  check_has_axes("flipud", x, 1);
  return flip(x, 0);
}

DNDarray fliplr(const DNDarray& x) {
  check_has_axes("fliplr", x, 2);
  return flip(x, 1);
}

DNDarray rot90(const DNDarray& x, int turns, const Shape& axes) {
  if (axes.size() != 2) fail<ValueError>("rot90: expected two axes, got {}", axes);
  checked_axes("rot90", Axes(axes), x.ndim());
  const auto first = static_cast<int>(axes[0]);
  const auto second = static_cast<int>(axes[1]);
  switch ((turns % 4 + 4) % 4) {
    case 1: return flip(x, second).transpose(first, second);
    case 2: return flip(x, {first, second});
    case 3: return flip(x, first).transpose(first, second);
    default: return x;
  }
}

DNDarray ravel(const DNDarray& x) { return x.reshape({x.size()}); }

DNDarray flatten(const DNDarray& x) {
  const DNDarray flat = ravel(x);
  const bool is_view = detail::may_overlap(flat.local(), x.local());
  return {is_view ? flat.local().clone() : flat.local(), flat.partition(), x.comm()};
}

}  // namespace hearth
