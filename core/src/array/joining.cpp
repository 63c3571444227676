// Joining arrays, and taking one apart.

#include <algorithm>
#include <hearth/core/manipulation.hpp>

#include "array/assemble.hpp"
#include "array/axes.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace {

using detail::check_has_axes;
using detail::checked_axis;
using detail::fail;
using detail::index_axis;
using detail::with_new_axes;

/// Joins what `prepare` makes of each array.
DNDarray join(const char* op, std::vector<DNDarray> arrays, int axis,
              const std::function<DNDarray(const DNDarray&)>& prepare) {
  for (DNDarray& x : arrays) x = prepare(x);
  return detail::concatenate(op, arrays, axis);
}

DNDarray with_at_least(const DNDarray& x, int ndim) {
  return with_new_axes(x, std::max(ndim - x.ndim(), 0), 0);
}

/// Each part is a handle of its own, even where the array has no elements.
void check_part_count(const char* op, Index count) {
  constexpr Index most = Index{1} << 24;
  if (count > most) fail<ValueError>("{}: {} parts are more than the limit of {}", op, count, most);
}

std::vector<DNDarray> divide_axis(const char* op, const DNDarray& x, const Sections& sections,
                                  int axis) {
  axis = checked_axis(op, axis, x.ndim());
  const Index extent = x.shape(axis);
  std::vector<Index> ends = sections.positions();
  if (const auto count = sections.count()) {
    if (*count < 1 || extent % *count != 0) {
      fail<ValueError>("{}: axis {} of shape {} does not divide into {} equal parts", op, axis,
                       x.shape(), *count);
    }
    check_part_count(op, *count);
    for (Index k = 1; k < *count; ++k) ends.push_back(k * (extent / *count));
  }
  ends.push_back(extent);
  std::vector<DNDarray> parts;
  Index begin = 0;
  for (const Index end : ends) {
    parts.push_back(index_axis(x, axis, Slice{begin, end}));
    begin = end;
  }
  return parts;
}

std::optional<int> longest_axis_but(const Shape& shape, int excluded) {
  std::optional<int> longest;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis != excluded && (!longest || shape[axis] > shape[*longest])) longest = axis;
  }
  return longest;
}

}  // namespace

DNDarray concat(const std::vector<DNDarray>& arrays, std::optional<int> axis) {
  return axis ? detail::concatenate("concat", arrays, *axis) : join("concat", arrays, 0, ravel);
}

DNDarray stack(const std::vector<DNDarray>& arrays, int axis) {
  return join("stack", arrays, axis, [&](const DNDarray& x) {
    if (x.shape() != arrays[0].shape()) {
      fail<ValueError>("stack: shapes {} and {} differ", arrays[0].shape(), x.shape());
    }
    return expand_dims(x, checked_axis("stack", axis, x.ndim() + 1));
  });
}

DNDarray hstack(const std::vector<DNDarray>& arrays) {
  const int axis = !arrays.empty() && arrays[0].ndim() > 1 ? 1 : 0;
  return join("hstack", arrays, axis, [](const DNDarray& x) { return with_at_least(x, 1); });
}

DNDarray vstack(const std::vector<DNDarray>& arrays) {
  return join("vstack", arrays, 0, [](const DNDarray& x) { return with_at_least(x, 2); });
}

DNDarray dstack(const std::vector<DNDarray>& arrays) {
  return join("dstack", arrays, 2, [](const DNDarray& x) {
    return x.ndim() > 2 ? x : with_new_axes(with_at_least(x, 2), 0, 1);
  });
}

DNDarray column_stack(const std::vector<DNDarray>& arrays) {
  return join("column_stack", arrays, 1,
              [](const DNDarray& x) { return with_new_axes(x, 0, std::max(2 - x.ndim(), 0)); });
}

std::vector<DNDarray> split(const DNDarray& x, const Sections& sections, int axis) {
  return divide_axis("split", x, sections, axis);
}

std::vector<DNDarray> hsplit(const DNDarray& x, const Sections& sections) {
  check_has_axes("hsplit", x, 1);
  return divide_axis("hsplit", x, sections, x.ndim() > 1 ? 1 : 0);
}

std::vector<DNDarray> vsplit(const DNDarray& x, const Sections& sections) {
  check_has_axes("vsplit", x, 2);
  return divide_axis("vsplit", x, sections, 0);
}

std::vector<DNDarray> dsplit(const DNDarray& x, const Sections& sections) {
  check_has_axes("dsplit", x, 3);
  return divide_axis("dsplit", x, sections, 2);
}

std::vector<DNDarray> unstack(const DNDarray& x, int axis) {
  axis = checked_axis("unstack", axis, x.ndim());
  check_part_count("unstack", x.shape(axis));
  // Indexing the split axis would replicate every entry, and so the whole array.
  const DNDarray source = x.split() == axis ? x.resplit(longest_axis_but(x.shape(), axis)) : x;
  std::vector<DNDarray> entries(x.shape(axis));
  for (Index i = 0; i < x.shape(axis); ++i) entries[i] = index_axis(source, axis, i);
  return entries;
}

}  // namespace hearth
