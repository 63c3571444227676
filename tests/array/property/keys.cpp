#include "array/property/keys.hpp"

#include <algorithm>

namespace hearth::test::property {
namespace {

Slice some_slice(Case& c, Index extent) {
  const auto bound = [&] {
    return c.one_in(3) ? std::optional(c.between(-extent - 1, extent + 1)) : std::nullopt;
  };
  return {bound(), bound(), c.among({1, 1, 1, -1, -1, 2, -2, 3, -5})};
}

std::vector<Index> entries_of(const Slice& slice, Index extent) {
  const bool forwards = slice.step > 0;
  const auto bound = [&](std::optional<Index> given, Index otherwise) {
    if (!given) return otherwise;
    return std::clamp<Index>(*given < 0 ? *given + extent : *given, forwards ? 0 : -1,
                             forwards ? extent : extent - 1);
  };
  const Index stop = bound(slice.stop, forwards ? extent : -1);
  std::vector<Index> entries;
  for (Index i = bound(slice.start, forwards ? 0 : extent - 1); forwards ? i < stop : i > stop;
       i += slice.step) {
    entries.push_back(i);
  }
  return entries;
}

/// What a key selects, as NumPy's manual describes it.
struct Selection {
  struct Line {
    int axis;  ///< Of the array, or -1 for a new one.
    std::vector<Index> entries;
  };
  struct Points {
    int axis;
    Reference indices;
  };

  Reference from(const Reference& x) const {
    Shape together;
    for (const Points& each : points) together = broadcast(together, each.indices.shape);
    const int first = runs == 1 ? place : 0;
    Shape shape;
    for (const Line& line : lines) shape.push_back(std::ssize(line.entries));
    for (int k = 0; k < together.size(); ++k) shape.insert_at(first + k, together[k]);
    Shape source = x.shape;
    return tabulate(shape, x.dtype, [&](const Shape& index) {
      for (int k = 0; k < std::ssize(lines); ++k) {
        if (lines[k].axis < 0) continue;
        source[lines[k].axis] = lines[k].entries[index[k < first ? k : k + together.size()]];
      }
      const Shape point(index.begin() + first, index.begin() + first + together.size());
      for (const auto& [axis, indices] : points) {
        if (axis >= 0) source[axis] = checked_entry(indices.at(point), x.shape[axis]);
      }
      return x.at(source);
    });
  }

  void add_points(int axis, const Reference& indices, const Shape& shape) {
    if (indices.dtype != bool_) {
      for (const Value& index : indices.values) checked_entry(index.number, shape[axis]);
      points.push_back({axis, indices});
    } else if (indices.ndim() == 0) {
      points.push_back({-1, nonzero_of(flattened(indices))[0]});
    } else {
      for (const Reference& each : nonzero_of(indices)) points.push_back({axis++, each});
    }
  }

  std::vector<Line> lines;
  std::vector<Points> points;
  int runs = 0;   ///< Of neighbouring integers and arrays.
  int place = 0;  ///< The number of lines before the last run.
};

}  // namespace

Key::Key(Case& c, const Shape& shape, bool with_arrays) {
  const int ndim = shape.size();
  const auto run = [&](int from, int count) {
    return Shape(shape.begin() + from, shape.begin() + from + count);
  };
  // The shape that all arrays broadcast to. Beside a mask it ends in that one's count.
  Shape together = c.one_in(3) ? Shape{c.extent(), c.between(1, 3)} : Shape{c.extent()};
  const Operand* mask = nullptr;
  Index mask_axis = -1;
  if (with_arrays && c.one_in(2)) {
    const auto width = static_cast<int>(ndim == 0 || c.one_in(12) ? 0 : c.between(1, ndim));
    mask_axis = c.between(0, ndim - width);
    mask = &c.operand(run(static_cast<int>(mask_axis), width), bool_);
    together.back() = nonzero_of(flattened(mask->value))[0].size();
  }
  bool has_ellipsis = false;
  for (int axis = 0; axis < ndim || axis == mask_axis;) {
    const Index room = (mask_axis >= axis ? mask_axis : ndim) - axis;
    if (c.one_in(12)) entries_.emplace_back(newaxis);
    if (!has_ellipsis && c.one_in(8)) {
      has_ellipsis = true;
      entries_.emplace_back(ellipsis);
      axis += static_cast<int>(c.between(0, room));
    } else if (axis == mask_axis) {
      entries_.emplace_back(mask);
      axis += mask->value.ndim();
      mask_axis = -1;
    } else if (!has_ellipsis && mask_axis < 0 && axis > 0 && c.one_in(8)) {
      break;
    } else {
      const Index extent = shape[axis++];
      const Index reach = c.one_in(40) ? extent + 1 : extent;
      if (with_arrays && reach > 0 && c.one_in(mask != nullptr ? 4 : 2)) {
        entries_.emplace_back(&c.operand(c.indices(c.narrower(together), reach)));
      } else if (reach > 0 && c.one_in(5)) {
        entries_.emplace_back(c.between(-reach, reach - 1));
      } else {
        entries_.emplace_back(some_slice(c, extent));
      }
    }
  }
}

int Key::width_of(const Entry& entry) {
  if (const auto* array = std::get_if<const Operand*>(&entry)) {
    return (*array)->value.dtype == bool_ ? (*array)->value.ndim() : 1;
  }
  return std::holds_alternative<Index>(entry) || std::holds_alternative<Slice>(entry) ? 1 : 0;
}

DNDarray Key::apply(const DNDarray& x) const {
  ArrayIndexers key;
  for (const Entry& entry : entries_) {
    if (const auto* array = std::get_if<const Operand*>(&entry)) key.emplace_back((*array)->array);
    if (const auto* position = std::get_if<Index>(&entry)) key.emplace_back(*position);
    if (const auto* slice = std::get_if<Slice>(&entry)) key.emplace_back(*slice);
    if (std::holds_alternative<Ellipsis>(entry)) key.emplace_back(ellipsis);
    if (std::holds_alternative<NewAxis>(entry)) key.emplace_back(newaxis);
  }
  return x.index(key);
}

Reference Key::apply(const Reference& x) const {
  int unnamed = x.ndim();
  for (const Entry& entry : entries_) unnamed -= width_of(entry);
  Selection selection;
  int axis = 0;
  const auto keep_unnamed = [&] {
    for (; unnamed > 0; --unnamed, ++axis)
      selection.lines.push_back({axis, entries_of({}, x.shape[axis])});
  };
  bool in_run = false;
  for (const Entry& entry : entries_) {
    const std::size_t before = selection.points.size();
    if (const auto* array = std::get_if<const Operand*>(&entry)) {
      selection.add_points(axis, (*array)->value, x.shape);
    } else if (const auto* position = std::get_if<Index>(&entry)) {
      selection.add_points(axis, {{}, int64, {Value(*position)}}, x.shape);
    } else if (const auto* slice = std::get_if<Slice>(&entry)) {
      selection.lines.push_back({axis, entries_of(*slice, x.shape[axis])});
    } else if (std::holds_alternative<NewAxis>(entry)) {
      selection.lines.push_back({-1, {0}});
    } else {
      keep_unnamed();
    }
    axis += width_of(entry);
    const bool selects = selection.points.size() > before;
    if (selects && !in_run) {
      ++selection.runs;
      selection.place = static_cast<int>(selection.lines.size());
    }
    in_run = selects;
  }
  keep_unnamed();
  return selection.from(x);
}

std::string Key::describe() const {
  std::string all;
  for (const Entry& entry : entries_) {
    std::string own = std::holds_alternative<NewAxis>(entry) ? "newaxis" : "...";
    if (const auto* array = std::get_if<const Operand*>(&entry)) {
      own = fmt::format("{} {}", (*array)->value.dtype, (*array)->value.shape);
    } else if (const auto* position = std::get_if<Index>(&entry)) {
      own = std::to_string(*position);
    } else if (const auto* slice = std::get_if<Slice>(&entry)) {
      own = fmt::format("{}:{}:{}", text(slice->start), text(slice->stop), slice->step);
    }
    all += (all.empty() ? "" : ", ") + own;
  }
  return '[' + all + ']';
}

References nonzero_of(const Reference& x) {
  References lists(x.ndim(), {{0}, int64, {}});
  for_each_index(x.shape, [&](const Shape& index) {
    if (x.at(index) == Number(0)) return;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      lists[axis].values.emplace_back(index[axis]);
      ++lists[axis].shape[0];
    }
  });
  return lists;
}

Index checked_entry(Number index, Index extent) {
  refuse_if(index.real() < -extent || index.real() >= extent, "IndexError");
  return modulo(static_cast<Index>(index.real()), extent);
}

}  // namespace hearth::test::property
