// Manipulation functions of one array.

#include <algorithm>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/manipulation.hpp>

#include "array/property/case.hpp"

namespace hearth::test::property {
namespace {

Reference swapped(const Reference& x, int first, int second) {
  Shape order;
  for (int axis = 0; axis < x.ndim(); ++axis) order.push_back(axis);
  std::swap(order[first], order[second]);
  return permuted(x, order);
}

Reference flipped(Reference x, const Axes& axes) {
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const Index extent = x.shape[axis];
    if (names(axes, axis, x.ndim()))
      x = picked(x, axis, extent, [&](Index i) { return extent - 1 - i; });
  }
  return x;
}

void reorder_axes(Case& c) {
  const Operand& x = c.subject();
  const int ndim = x.value.ndim();
  const Shape order = c.distinct_axes(ndim, ndim);
  if (c.one_in(2)) {
    c.check(
        fmt::format("permute_dims({})", order), [&] { return permute_dims(x.array, order); },
        [&] { return permuted(x.value, order); });
    return;
  }
  const auto count = static_cast<int>(c.between(0, ndim));
  const Shape source(order.begin(), order.begin() + count);
  const Shape destination = c.distinct_axes(ndim, count);
  c.check(
      fmt::format("moveaxis({}, {})", source, destination),
      [&] { return moveaxis(x.array, Axes(source), Axes(destination)); },
      [&] {
        Shape result;
        for (int axis = 0; axis < ndim; ++axis) {
          if (!names(Axes(source), axis, ndim)) result.push_back(axis);
        }
        for (int place = 0; place < ndim; ++place) {
          for (int k = 0; k < count; ++k) {
            if (from_front(destination[k], ndim) == place) result.insert_at(place, source[k]);
          }
        }
        return permuted(x.value, result);
      });
}

void add_or_drop_axes(Case& c) {
  const Operand& x = c.subject();
  const int ndim = x.value.ndim();
  if (c.one_in(2)) {
    const int axis = c.axis(ndim + 1);
    Shape shape = x.value.shape;
    shape.insert_at(from_front(axis, ndim + 1), 1);
    c.check(
        fmt::format("expand_dims({})", axis), [&] { return expand_dims(x.array, axis); },
        [&] { return reshaped(x.value, shape); });
    return;
  }
  const Axes axes = c.one_in(2) ? Axes() : c.axes(ndim);
  c.check(
      fmt::format("squeeze({})", text(axes)), [&] { return squeeze(x.array, axes); },
      [&] {
        Shape shape;
        for (int axis = 0; axis < ndim; ++axis) {
          const Index extent = x.value.shape[axis];
          refuse_if(!axes.is_all() && names(axes, axis, ndim) && extent != 1, "ValueError");
          if (!names(axes, axis, ndim) || extent != 1) shape.push_back(extent);
        }
        return reshaped(x.value, shape);
      });
}

void reverse(Case& c) {
  const Operand& x = c.subject();
  const Axes axes = c.axes(x.value.ndim());
  c.check(
      fmt::format("flip({})", text(axes)), [&] { return flip(x.array, axes); },
      [&] { return flipped(x.value, axes); });
}

void turn(Case& c) {
  const Operand& x = c.subject(2);
  const Shape axes = c.distinct_axes(x.value.ndim(), 2);
  const auto turns = static_cast<int>(c.between(-5, 5));
  c.check(
      fmt::format("rot90({}, {})", turns, axes), [&] { return rot90(x.array, turns, axes); },
      [&] {
        const int first = from_front(axes[0], x.value.ndim());
        const int second = from_front(axes[1], x.value.ndim());
        Reference result = x.value;
        for (Index left = modulo(turns, 4); left > 0; --left)
          result = flipped(swapped(result, first, second), first);
        return result;
      });
}

void change_shape(Case& c) {
  const Operand& x = c.subject();
  Shape shape = Shape::filled(static_cast<int>(c.between(x.value.size() == 1 ? 0 : 1, 4)), 1);
  if (x.value.ndim() > 1 && c.one_in(3)) {
    // Two neighbours merge, which may give a view.
    const auto axis = static_cast<int>(c.below(x.value.ndim() - 1));
    shape = with(without(x.value.shape, axis), axis, x.value.shape[axis] * x.value.shape[axis + 1]);
  } else if (x.value.size() == 0) {
    for (Index& extent : shape) extent = c.extent();
    shape[c.below(shape.size())] = 0;
  } else {
    for (Index rest = x.value.size(), factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) shape[c.below(shape.size())] *= factor;
    }
  }
  const bool infers = x.value.size() > 0 && !shape.empty() && c.one_in(3);
  const Shape given = infers ? with(shape, static_cast<int>(c.below(shape.size())), -1) : shape;
  const std::optional<int> split = c.one_in(2) ? c.axis_or_none(shape.size()) : std::nullopt;
  c.check(
      fmt::format("reshape({}, split {})", given, text(split)),
      [&] { return reshape(x.array, given, split); }, [&] { return reshaped(x.value, shape); });
}

void make_flat(Case& c) {
  const Operand& x = c.subject();
  const bool copies = c.one_in(2);
  c.check(
      copies ? "flatten()" : "ravel()", [&] { return copies ? flatten(x.array) : ravel(x.array); },
      [&] { return flattened(x.value); });
}

void stretch(Case& c) {
  const Operand& x = c.subject();
  const Shape shape = c.wider(x.value.shape);
  c.note_broadcast();
  c.check(
      fmt::format("broadcast_to({})", shape), [&] { return broadcast_to(x.array, shape); },
      [&] {
        return tabulate(shape, x.value.dtype,
                        [&](const Shape& index) { return x.value.at(index); });
      });
}

void shift(Case& c) {
  const Operand& x = c.subject();
  const auto rolled = [](const Reference& source, int axis, Index by) {
    const Index extent = source.shape[axis];
    return picked(source, axis, extent, [&](Index i) { return modulo(i - by, extent); });
  };
  if (x.value.ndim() == 0 || c.one_in(3)) {
    const Index by = c.between(-2 * x.value.size(), 2 * x.value.size());
    c.check(
        fmt::format("roll({})", by), [&] { return roll(x.array, by); },
        [&] { return reshaped(rolled(flattened(x.value), 0, by), x.value.shape); });
    return;
  }
  Shape shifts;
  Shape axes;
  for (Index left = c.between(1, 3); left > 0; --left) {
    shifts.push_back(c.between(-12, 12));
    axes.push_back(c.axis(x.value.ndim()));
  }
  c.check(
      fmt::format("roll({}, {})", shifts, axes), [&] { return roll(x.array, shifts, Axes(axes)); },
      [&] {
        Reference result = x.value;
        for (int k = 0; k < axes.size(); ++k)
          result = rolled(result, from_front(axes[k], result.ndim()), shifts[k]);
        return result;
      });
}

void windows(Case& c) {
  const Operand& x = c.subject(1);
  const int axis = c.axis(x.value.ndim());
  const int along = from_front(axis, x.value.ndim());
  const Index extent = x.value.shape[along];
  const Index size = c.between(1, std::clamp<Index>(extent, 1, 6));
  const Index step = c.among({1, 1, 2, 3, 10});
  c.check(
      fmt::format("unfold({}, {}, {})", axis, size, step),
      [&] { return unfold(x.array, axis, size, step); },
      [&] {
        refuse_if(size > extent, "ValueError");
        Shape shape = with(x.value.shape, along, (extent - size) / step + 1);
        shape.push_back(size);
        return tabulate(shape, x.value.dtype, [&](const Shape& index) {
          return x.value.at(
              with(without(index, x.value.ndim()), along, index[along] * step + index.back()));
        });
      });
}

void triangle(Case& c) {
  const Operand& x = c.subject(2);
  const Index offset = c.between(-4, 4);
  const bool upper = c.one_in(2);
  c.check(
      fmt::format("{}({})", upper ? "triu" : "tril", offset),
      [&] { return upper ? triu(x.array, offset) : tril(x.array, offset); },
      [&] {
        return tabulate(x.value.shape, x.value.dtype, [&](const Shape& index) {
          const Index distance = index.back() - index[index.size() - 2];
          return (upper ? distance >= offset : distance <= offset) ? x.value.at(index) : 0;
        });
      });
}

void take_diagonal(Case& c) {
  const Operand& x = c.subject(2);
  const int ndim = x.value.ndim();
  Shape order = c.distinct_axes(ndim, 2);
  const DiagonalOptions options{c.between(-3, 3), static_cast<int>(order[0]),
                                static_cast<int>(order[1])};
  c.check(
      fmt::format("diagonal({}, {})", options.offset, order),
      [&] { return diagonal(x.array, options); },
      [&] {
        for (int axis = ndim - 1; axis >= 0; --axis) {
          if (!names({options.axis1, options.axis2}, axis, ndim)) order.insert_at(0, axis);
        }
        const Reference matrices = permuted(x.value, order);
        const Index row = std::max<Index>(-options.offset, 0);
        const Index length =
            std::min(matrices.shape[ndim - 2] - row, matrices.shape.back() - row - options.offset);
        const Shape shape =
            with(without(matrices.shape, ndim - 1), ndim - 2, std::max<Index>(length, 0));
        return tabulate(shape, x.value.dtype, [&](Shape index) {
          index.back() += row;
          index.push_back(index.back() + options.offset);
          return matrices.at(index);
        });
      });
}

void make_diagonal(Case& c) {
  const Operand& x = c.operand({c.extent()}, c.dtype());
  const Index offset = c.between(-3, 3);
  const Index side = x.value.size() + std::abs(offset);
  c.check(
      fmt::format("diag({})", offset), [&] { return diag(x.array, offset); },
      [&] {
        return tabulate({side, side}, x.value.dtype, [&](const Shape& index) {
          return index[1] - index[0] == offset ? x.value[std::min(index[0], index[1])] : 0;
        });
      });
}

}  // namespace

Operations rearranging_operations() {
  return {reorder_axes, reorder_axes, add_or_drop_axes, reverse,       turn,
          change_shape, change_shape, change_shape,     make_flat,     stretch,
          shift,        windows,      triangle,         take_diagonal, make_diagonal};
}

}  // namespace hearth::test::property
