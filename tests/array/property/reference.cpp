#include "array/property/reference.hpp"

#include <algorithm>

namespace hearth::test::property {

Number Reference::at(const Shape& index) const {
  return values.at(position_of(index, shape)).number;
}

Index count_of(const Shape& shape) {
  Index count = 1;
  for (const Index extent : shape) count *= extent;
  return count;
}

Index position_of(const Shape& index, const Shape& shape) {
  const Index* entry = index.end() - shape.size();
  Index position = 0;
  for (const Index extent : shape) {
    position = position * extent + (extent == 1 ? 0 : *entry);
    ++entry;
  }
  return position;
}

void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape index = Shape::filled(shape.size(), 0);
  for (Index left = count_of(shape); left > 0; --left) {
    visit(index);
    for (int axis = shape.size() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

Reference tabulate(const Shape& shape, DType dtype,
                   const std::function<Value(const Shape&)>& element) {
  Reference result{shape, dtype, std::vector<Value>(count_of(shape))};
  Value* next = result.values.data();
  for_each_index(shape, [&](const Shape& index) { *next++ = element(index); });
  return result;
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result;
  for (int back = std::max(a.size(), b.size()); back > 0; --back) {
    const Index first = back <= a.size() ? a[a.size() - back] : 1;
    const Index second = back <= b.size() ? b[b.size() - back] : 1;
    refuse_if(first != second && first != 1 && second != 1, "ValueError");
    result.push_back(first == 1 ? second : first);
  }
  return result;
}

Shape with(Shape shape, int axis, Index entry) {
  shape[axis] = entry;
  return shape;
}

Shape without(Shape shape, int axis) {
  shape.erase_at(axis);
  return shape;
}

bool names(const Axes& axes, int axis, int ndim) {
  return axes.is_all() || std::any_of(axes.list().begin(), axes.list().end(),
                                      [&](Index named) { return from_front(named, ndim) == axis; });
}

Numbers numbers_of(const Reference& x) {
  Numbers numbers(x.size());
  for (Index i = 0; i < x.size(); ++i) numbers[i] = x[i];
  return numbers;
}

Reference cast(const Reference& x, DType dtype) {
  Reference result{x.shape, dtype, x.values};
  for (Value& value : result.values) value.number = converted(value.number, x.dtype, dtype);
  return result;
}

Reference reshaped(Reference x, const Shape& shape) {
  x.shape = shape;
  return x;
}

Reference flattened(const Reference& x) { return reshaped(x, {x.size()}); }

Reference permuted(const Reference& x, const Shape& order) {
  Shape shape;
  for (const Index axis : order) shape.push_back(x.shape[from_front(axis, x.ndim())]);
  Shape source = shape;
  return tabulate(shape, x.dtype, [&](const Shape& index) {
    for (int k = 0; k < x.ndim(); ++k) source[from_front(order[k], x.ndim())] = index[k];
    return x.values[position_of(source, x.shape)];
  });
}

Reference joined(const References& parts, int axis) {
  // From the highest, since two integers may have no common dtype where a float is among them.
  DType dtype = bool_;
  for (const Reference& part : parts) dtype = std::max(dtype, part.dtype);
  Shape shape = with(parts[0].shape, axis, 0);
  for (const Reference& part : parts) {
    dtype = promoted(dtype, part.dtype);
    shape[axis] += part.shape[axis];
  }
  return tabulate(shape, dtype, [&](Shape index) {
    const Reference* part = parts.data();
    for (; index[axis] >= part->shape[axis]; ++part) index[axis] -= part->shape[axis];
    return converted(part->at(index), part->dtype, dtype);
  });
}

Reference picked(const Reference& x, int axis, Index length,
                 const std::function<Index(Index)>& source) {
  return tabulate(with(x.shape, axis, length), x.dtype,
                  [&](const Shape& index) { return x.at(with(index, axis, source(index[axis]))); });
}

Reference reduced(const Reference& x, const Axes& axes, bool keepdims, DType dtype,
                  const std::function<Value(const Numbers&)>& fold) {
  Shape kept = x.shape;
  Reference result{{}, dtype, {}};
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (names(axes, axis, x.ndim())) kept[axis] = 1;
    if (keepdims || !names(axes, axis, x.ndim())) result.shape.push_back(kept[axis]);
  }
  std::vector<Numbers> groups(count_of(kept));
  for_each_index(x.shape, [&](const Shape& index) {
    groups[position_of(index, kept)].push_back(x.at(index));
  });
  for (const Numbers& group : groups) result.values.push_back(fold(group));
  return result;
}

Reference along_lines(const Reference& x, int axis, Index length, DType dtype,
                      const std::function<std::vector<Value>(const Numbers&)>& transform) {
  std::vector<std::vector<Value>> lines;
  reduced(x, axis, true, dtype, [&](const Numbers& line) {
    lines.push_back(transform(line));
    return Value();
  });
  const Shape starts = with(x.shape, axis, 1);
  return tabulate(with(x.shape, axis, length), dtype, [&](const Shape& index) {
    return lines[position_of(index, starts)].at(index[axis]);
  });
}

}  // namespace hearth::test::property
