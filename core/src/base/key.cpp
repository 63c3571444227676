#include <algorithm>

#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {
namespace {

AxisSelection resolve_slice(const Slice& slice, Index extent) {
  if (slice.step == 0) fail<ValueError>("index: a slice's step cannot be 0");
  // Longer steps select the same, and would overflow a stride.
  const Index step = std::clamp(slice.step, -extent - 1, extent + 1);
  const Index lowest = step > 0 ? 0 : -1;
  const Index highest = step > 0 ? extent : extent - 1;
  const auto bound = [&](std::optional<Index> given, Index otherwise) {
    if (!given) return otherwise;
    return std::clamp(*given < 0 ? *given + extent : *given, lowest, highest);
  };
  const Index start = bound(slice.start, step > 0 ? lowest : highest);
  const Index stop = bound(slice.stop, step > 0 ? highest : lowest);
  const Index distance = step > 0 ? stop - start : start - stop;
  const Index length = distance > 0 ? ceil_div(distance, step > 0 ? step : -step) : 0;
  return {.start = length > 0 ? start : 0, .length = length, .step = step};
}

AxisSelection resolve_position(Index position, int axis, Index extent) {
  if (position < -extent || position >= extent) {
    fail<IndexError>("index: {} is out of range for axis {} of length {}", position, axis, extent);
  }
  return {AxisSelection::Kind::single, position < 0 ? position + extent : position, 1};
}

}  // namespace

std::vector<AxisSelection> resolve_key(const Indexers& key, const Shape& shape) {
  int named = 0;
  int ellipses = 0;
  for (const Indexer& entry : key) {
    named += std::holds_alternative<Index>(entry) || std::holds_alternative<Slice>(entry) ? 1 : 0;
    ellipses += std::holds_alternative<Ellipsis>(entry) ? 1 : 0;
  }
  if (ellipses > 1) fail<IndexError>("index: a key can hold only one ellipsis");
  if (named > shape.size())
    fail<IndexError>("index: {} indices are too many for shape {}", named, shape);

  std::vector<AxisSelection> selections;
  selections.reserve(key.size() + shape.size());
  int axis = 0;
  const auto keep_whole = [&](int count) {
    for (; count > 0; --count) selections.push_back({.length = shape[axis++]});
  };
  for (const Indexer& entry : key) {
    if (const auto* position = std::get_if<Index>(&entry)) {
      selections.push_back(resolve_position(*position, axis, shape[axis]));
      ++axis;
    } else if (const auto* slice = std::get_if<Slice>(&entry)) {
      selections.push_back(resolve_slice(*slice, shape[axis++]));
    } else if (std::holds_alternative<NewAxis>(entry)) {
      selections.push_back({AxisSelection::Kind::new_axis, 0, 1});
    } else {
      keep_whole(shape.size() - named);
    }
  }
  keep_whole(shape.size() - axis);
  return selections;
}

}  // namespace hearth::detail
