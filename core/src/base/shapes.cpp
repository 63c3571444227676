#include "base/shapes.hpp"

#include <algorithm>
#include <cstdlib>
#include <ostream>

#include "base/check.hpp"

namespace hearth {

std::string to_string(const Shape& shape) {
  std::string text = "(";
  for (int axis = 0; axis < shape.size(); ++axis) {
    text += (axis > 0 ? ", " : "") + std::to_string(shape[axis]);
  }
  return text + (shape.size() == 1 ? ",)" : ")");
}

namespace detail {

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

Index checked_size(const char* op, const Shape& shape) {
  if (shape.size() > max_ndim) {
    fail<ValueError>("{}: {} axes are more than the limit of {}", op, shape.size(), max_ndim);
  }
  // Zeros count as ones, since the strides of an empty array must not overflow either.
  Index span = 1;
  for (const Index extent : shape) {
    if (extent < 0) fail<ValueError>("{}: shape {} has a negative extent", op, shape);
    if (__builtin_mul_overflow(span, std::max<Index>(extent, 1), &span) || span >= Index{1} << 58) {
      fail<ValueError>("{}: shape {} is too large", op, shape);
    }
  }
  return product(shape);
}

int checked_axis(const char* op, Index axis, int ndim) {
  if (axis < -ndim || axis >= ndim) {
    fail<IndexError>("{}: axis {} is out of range for an array of {} dimensions", op, axis, ndim);
  }
  return static_cast<int>(axis < 0 ? axis + ndim : axis);
}

AxisMask checked_axes(const char* op, const Axes& axes, int ndim) {
  if (axes.is_all()) return (AxisMask{1} << ndim) - 1;
  AxisMask mask = 0;
  for (const Index given : axes.list()) {
    const int axis = checked_axis(op, given, ndim);
    if (has_axis(mask, axis)) fail<ValueError>("{}: axes {} repeat axis {}", op, axes.list(), axis);
    mask |= AxisMask{1} << axis;
  }
  return mask;
}

Shape reduced_shape(const Shape& shape, AxisMask axes, bool keepdims) {
  Shape result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(axes, axis)) {
      result.push_back(shape[axis]);
    } else if (keepdims) {
      result.push_back(1);
    }
  }
  return result;
}

Index reduced_count(const Shape& shape, AxisMask axes) {
  return product(reduced_shape(shape, ~axes, false));
}

Shape checked_permutation(const char* op, const Shape& axes, int ndim) {
  if (axes.size() != ndim) {
    fail<ValueError>("{}: {} is no order of {} axes; name each once", op, axes, ndim);
  }
  checked_axes(op, Axes(axes), ndim);
  Shape result = axes;
  for (Index& axis : result) axis = checked_axis(op, axis, ndim);
  return result;
}

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const int lead = result.size() - shorter.size();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    Index& extent = result[lead + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail<ValueError>("{}: shapes {} and {} do not broadcast", op, a, b);
    }
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const int lead = to.size() - from.size();
  if (lead < 0) return false;
  for (int axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[lead + axis]) return false;
  }
  return true;
}

Shape broadcast_strides(const Shape& from, const Shape& strides, const Shape& to) {
  Shape result = Shape::filled(to.size(), 0);
  const int lead = to.size() - from.size();
  for (int axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1) result[lead + axis] = strides[axis];
  }
  return result;
}

Shape resolve_reshape(const Shape& from, const Shape& requested) {
  Shape result = requested;
  Index* unknown = std::find(result.begin(), result.end(), -1);
  if (unknown != result.end()) {
    if (std::count(result.begin(), result.end(), -1) > 1) {
      fail<ValueError>("reshape: only one extent of {} may be -1", requested);
    }
    *unknown = 1;
    const Index known = checked_size("reshape", result);
    if (known == 0) {
      fail<ValueError>("reshape: the -1 in {} could be anything; give the extent, or use flatten",
                       requested);
    }
    *unknown = product(from) / known;
  }
  if (checked_size("reshape", result) != product(from)) {
    fail<ValueError>("reshape: cannot make shape {} from shape {}", requested, from);
  }
  return result;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  Index stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<Index>(shape[axis], 1);
  }
  return strides;
}

Shape dense_strides(const Shape& shape, const Shape& order) {
  Shape strides = shape;
  Index stride = 1;
  for (int place = order.size() - 1; place >= 0; --place) {
    strides[order[place]] = stride;
    stride *= std::max<Index>(shape[order[place]], 1);
  }
  return strides;
}

Shape memory_order(const Shape& shape, const Shape& strides) {
  Shape order;
  for (int axis = 0; axis < shape.size(); ++axis) order.push_back(axis);
  const auto step = [&](int place) {
    return shape[order[place]] > 1 ? std::abs(strides[order[place]]) : 0;
  };
  for (int outer = 0; outer < order.size(); ++outer) {
    if (step(outer) == 0) continue;
    for (int inner = outer + 1; inner < order.size(); ++inner) {
      if (step(inner) > step(outer)) std::swap(order[outer], order[inner]);
    }
  }
  return order;
}

}  // namespace detail
}  // namespace hearth
