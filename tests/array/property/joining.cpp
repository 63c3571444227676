// Manipulation functions that join, divide or extend arrays.

#include <algorithm>
#include <hearth/core/manipulation.hpp>

#include "array/property/functions.hpp"

namespace hearth::test::property {
namespace {

/// The subject, and up to two more arrays, which may differ from it in the extent of `free_axis`.
struct Several {
  Several(Case& c, const Operand& x, std::optional<int> free_axis)
      : arrays{x.array}, values{x.value} {
    for (Index left = c.below(3); left > 0; --left) {
      const Shape shape = free_axis ? with(x.value.shape, *free_axis, c.extent()) : x.value.shape;
      const Operand& other = c.operand(shape, c.dtype_beside(x.value.dtype));
      arrays.push_back(other.array);
      values.push_back(other.value);
    }
  }

  /// Gives each the axes of length 1 that `widen` adds, and joins them.
  Reference join(int axis, const std::function<void(Shape&)>& widen) const {
    References parts = values;
    for (Reference& part : parts) widen(part.shape);
    return joined(parts, axis);
  }

  Arrays arrays;
  References values;
};

void concatenate(Case& c) {
  const Operand& x = c.subject();
  const std::optional<int> axis = c.axis_or_none(x.value.ndim());
  const int along = from_front(axis.value_or(0), x.value.ndim());
  const Several all(c, x, x.value.ndim() > 0 ? std::optional(along) : std::nullopt);
  c.check(
      fmt::format("concat(axis {})", text(axis)), [&] { return concat(all.arrays, axis); },
      [&] {
        return all.join(along,
                        [&](Shape& shape) { shape = axis ? shape : Shape{count_of(shape)}; });
      });
}

void stack_up(Case& c) {
  const Operand& x = c.subject();
  const int ndim = x.value.ndim();
  const Several all(c, x, std::nullopt);
  const auto check = [&](const std::string& call, const std::function<DNDarray()>& work, int axis,
                         int in_front, int in_all) {
    c.check(call, work, [&] {
      return all.join(axis, [&](Shape& shape) {
        while (shape.size() < in_front) shape.insert_at(0, 1);
        while (shape.size() < in_all) shape.push_back(1);
      });
    });
  };
  switch (c.below(7)) {
    case 0:
      return check(
          "hstack()", [&] { return hstack(all.arrays); }, ndim > 1 ? 1 : 0, 1, 1);
    case 1:
      return check(
          "vstack()", [&] { return vstack(all.arrays); }, 0, 2, 2);
    case 2:
      return check(
          "dstack()", [&] { return dstack(all.arrays); }, 2, 2, 3);
    case 3:
      return check(
          "column_stack()", [&] { return column_stack(all.arrays); }, 1, 0, 2);
    default: break;
  }
  const int axis = c.axis(ndim + 1);
  const int along = from_front(axis, ndim + 1);
  c.check(
      fmt::format("stack(axis {})", axis), [&] { return stack(all.arrays, axis); },
      [&] { return all.join(along, [&](Shape& shape) { shape.insert_at(along, 1); }); });
}

void divide_up(Case& c) {
  const Operand& x = c.subject(1);
  const int axis = c.axis(x.value.ndim());
  const int along = from_front(axis, x.value.ndim());
  const Index extent = x.value.shape[along];
  const auto part = [&](Index begin, Index end) {
    return picked(x.value, along, std::max<Index>(std::min(end, extent) - begin, 0),
                  [&](Index i) { return begin + i; });
  };
  if (extent < 10 && c.one_in(3)) {
    c.check_all(
        fmt::format("unstack({})", axis), [&] { return unstack(x.array, axis); },
        [&] {
          References entries;
          for (Index i = 0; i < extent; ++i)
            entries.push_back(reshaped(part(i, i + 1), without(x.value.shape, along)));
          return entries;
        });
    return;
  }
  const bool evenly = c.one_in(2);
  const Index first = c.between(evenly ? 1 : 0, evenly ? 3 : extent + 1);
  const Index second = c.between(0, extent + 1);
  c.check_all(
      fmt::format(
          "split(axis {}) {}", axis,
          evenly ? fmt::format("in {}", first) : fmt::format("at {} and {}", first, second)),
      [&] {
        return split(x.array, evenly ? Sections(first) : Sections{first, second}, axis);
      },
      [&] {
        if (!evenly) return References{part(0, first), part(first, second), part(second, extent)};
        refuse_if(extent % first != 0, "ValueError");
        References parts;
        for (Index k = 0; k < first; ++k)
          parts.push_back(part(k * extent / first, (k + 1) * extent / first));
        return parts;
      });
}

void tile_whole(Case& c) {
  const Operand& x = c.subject();
  Shape counts = Shape::filled(static_cast<int>(c.below(4)), 1);
  for (Index& count : counts) count = x.value.size() > 200 ? 1 : c.among({0, 1, 1, 1, 2, 2, 2, 3});
  c.check(
      fmt::format("tile({})", counts), [&] { return tile(x.array, counts); },
      [&] {
        Reference result = x.value;
        while (result.ndim() < counts.size()) result.shape.insert_at(0, 1);
        for (int k = 0; k < counts.size(); ++k) {
          const int axis = result.ndim() - counts.size() + k;
          const Index extent = result.shape[axis];
          result = picked(result, axis, extent * counts[k], [&](Index i) { return i % extent; });
        }
        return result;
      });
}

void repeat_entries(Case& c) {
  const Operand& x = c.subject();
  const std::optional<int> axis = c.axis_or_none(x.value.ndim());
  const Reference source = axis ? x.value : flattened(x.value);
  const int along = from_front(axis.value_or(0), source.ndim());
  const bool alike = c.one_in(2);
  const Index common = c.below(4);
  std::vector<Index> counts;
  std::vector<Index> entries;
  for (Index i = 0; i < source.shape[along]; ++i) {
    counts.push_back(alike ? common : c.below(4));
    entries.insert(entries.end(), counts.back(), i);
  }
  c.check(
      fmt::format("repeat({}, axis {})",
                  alike ? Shape{common} : Shape(counts.begin(), counts.end()), text(axis)),
      [&] { return alike ? repeat(x.array, common, axis) : repeat(x.array, counts, axis); },
      [&] {
        return picked(source, along, std::ssize(entries), [&](Index i) { return entries[i]; });
      });
}

/// The entry that stands at `i`, which may lie outside the axis.
Index extended(PadMode mode, Index i, Index extent) {
  if (mode == PadMode::edge || extent == 1) return std::clamp<Index>(i, 0, extent - 1);
  if (mode == PadMode::wrap) return modulo(i, extent);
  const Index repeats_edge = mode == PadMode::symmetric ? 1 : 0;
  while (i < 0 || i >= extent) i = i < 0 ? -i - repeats_edge : 2 * (extent - 1) + repeats_edge - i;
  return i;
}

void pad_around(Case& c) {
  const Operand& x = c.subject(0, 3);
  const auto mode = static_cast<PadMode>(c.below(5));
  const Constant filler = constant_of(c.values({}, x.value.dtype)[0], x.value.dtype);
  std::vector<PadWidth> widths(x.value.ndim());
  Shape listed;
  for (PadWidth& width : widths) {
    const Index most = x.value.size() > 200 ? 1 : c.among({0, 2, 2, 9});
    width = {c.between(0, most), c.between(0, most)};
    listed.push_back(width.before);
    listed.push_back(width.after);
  }
  c.check(
      fmt::format("pad({}, mode {}, value {})", listed, static_cast<int>(mode), filler.scalar),
      [&] {
        return pad(x.array, widths, {mode, filler.scalar});
      },
      [&] {
        Shape shape = x.value.shape;
        for (int axis = 0; axis < shape.size(); ++axis) {
          shape[axis] += widths[axis].before + widths[axis].after;
          refuse_if(mode != PadMode::constant && x.value.shape[axis] == 0 && shape[axis] > 0,
                    "ValueError");
        }
        return tabulate(shape, x.value.dtype, [&](Shape index) {
          for (int axis = 0; axis < index.size(); ++axis) {
            const Index i = index[axis] - widths[axis].before;
            const bool inside = i >= 0 && i < x.value.shape[axis];
            if (!inside && mode == PadMode::constant) return filler.value[0];
            index[axis] = inside ? i : extended(mode, i, x.value.shape[axis]);
          }
          return x.value.at(index);
        });
      });
}

void differences(Case& c) {
  const Operand& x = c.subject(1);
  DiffOptions options{c.axis(x.value.ndim()), static_cast<int>(c.among({0, 1, 1, 1, 2, 3}))};
  const int along = from_front(options.axis, x.value.ndim());
  References parts{x.value};
  for (auto* end : {&options.prepend, &options.append}) {
    if (!c.one_in(4)) continue;
    const Operand& other =
        c.operand(with(x.value.shape, along, c.extent()), c.dtype_beside(x.value.dtype));
    *end = other.array;
    parts.insert(end == &options.prepend ? parts.begin() : parts.end(), other.value);
  }
  c.check(
      fmt::format("diff(axis {}, n {}, prepend {})", options.axis, options.n,
                  options.prepend.has_value()),
      [&] { return diff(x.array, options); },
      [&] {
        Reference result = options.n == 0 ? x.value : joined(parts, along);
        const Function& subtract = function_named(result.dtype == bool_ ? "not_equal" : "subtract");
        for (int round = 0; round < options.n; ++round) {
          const Index length = std::max<Index>(result.shape[along] - 1, 0);
          const Term later{picked(result, along, length, [](Index i) { return i + 1; })};
          const Term earlier{picked(result, along, length, [](Index i) { return i; })};
          result = cast(evaluate(subtract, later, earlier), result.dtype);
        }
        return result;
      });
}

void make_grids(Case& c) {
  const bool swaps = c.one_in(2);
  const DType dtype = c.dtype();
  Arrays vectors;
  References values;
  for (Index left = c.between(1, 3); left > 0; --left) {
    const Operand& vector = c.operand({c.extent()}, dtype);
    vectors.push_back(vector.array);
    values.push_back(vector.value);
  }
  const int count = static_cast<int>(values.size());
  const auto axis_of = [&](int k) { return swaps && count > 1 && k < 2 ? 1 - k : k; };
  c.check_all(
      fmt::format("meshgrid({})", swaps ? "xy" : "ij"),
      [&] { return meshgrid(vectors, {swaps ? GridIndexing::xy : GridIndexing::ij}); },
      [&] {
        Shape shape;
        for (int k = 0; k < count; ++k) shape.push_back(values[axis_of(k)].size());
        References grids(count);
        for (int k = 0; k < count; ++k) {
          grids[k] = tabulate(shape, dtype,
                              [&](const Shape& index) { return values[k][index[axis_of(k)]]; });
        }
        return grids;
      });
}

}  // namespace

Operations joining_operations() {
  return {concatenate,    concatenate, stack_up,   divide_up,   tile_whole,
          repeat_entries, pad_around,  pad_around, differences, make_grids};
}

}  // namespace hearth::test::property
