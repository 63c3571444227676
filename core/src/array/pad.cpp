#include <algorithm>
#include <hearth/core/manipulation.hpp>

#include "array/assemble.hpp"
#include "array/axes.hpp"
#include "array/factory.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace {

using detail::concatenate;
using detail::cycled;
using detail::fail;
using detail::index_axis;

Shape padded_shape(const DNDarray& x, const std::vector<PadWidth>& widths, PadMode mode) {
  if (std::ssize(widths) != x.ndim()) {
    fail<ValueError>("pad: got {} pairs of widths for shape {}", widths.size(), x.shape());
  }
  Shape shape = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    for (const Index width : {widths[axis].before, widths[axis].after}) {
      if (width < 0) fail<ValueError>("pad: a width cannot be negative, got {}", width);
      shape[axis] += detail::checked_size("pad", {width});
    }
    if (mode != PadMode::constant && x.shape(axis) == 0 && shape[axis] > 0) {
      fail<ValueError>("pad: axis {} of shape {} has no entries to extend; pad with a constant",
                       axis, x.shape());
    }
  }
  detail::checked_size("pad", shape);
  return shape;
}

DNDarray pad_constant(const DNDarray& x, const std::vector<PadWidth>& widths, const Shape& shape,
                      const Scalar& value) {
  if (is_integer(x.dtype())) detail::check_fits("pad", value, x.dtype());
  const Tensor filler = Tensor::full({}, value, {x.dtype(), x.device()});
  std::vector<detail::PlacedArray> parts;
  // Peels the two borders of each axis off the box in turn, which leaves the place of `x`.
  Shape box = shape;
  Shape origin = Shape::filled(x.ndim(), 0);
  const auto add_border = [&](int axis, Index first, Index width) {
    origin[axis] = first;
    box[axis] = width;
    parts.push_back({{filler.broadcast_to(box), Partition(box), x.comm()}, origin});
  };
  std::optional<int> widened_split;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = widths[axis];
    add_border(axis, 0, before);
    add_border(axis, before + x.shape(axis), after);
    origin[axis] = before;
    box[axis] = x.shape(axis);
    if (x.split() == axis && before + after > 0) widened_split = axis;
  }
  parts.push_back({x, origin});
  return detail::assemble("pad", parts, detail::partition_along("pad", x, shape, widened_split),
                          x.dtype());
}

DNDarray pad_edge(const DNDarray& x, int axis, PadWidth width) {
  const auto border = [&](Index entry, Index count) {
    Shape shape = x.shape();
    shape[axis] = count;
    return broadcast_to(index_axis(x, axis, Slice{entry, entry + 1}), shape);
  };
  return concatenate("pad", {border(0, width.before), x, border(x.shape(axis) - 1, width.after)},
                     axis);
}

/// The mirror images leave out `skipped` entries at the edge.
DNDarray pad_mirrored(const DNDarray& x, int axis, PadWidth width, Index skipped) {
  const auto image = [&](Index begin, Index end) {
    return flip(index_axis(x, axis, Slice{begin, end}), axis);
  };
  const Index end = x.shape(axis) - skipped;
  if (std::max(width.before, width.after) <= end) {
    return concatenate(
        "pad", {image(skipped, skipped + width.before), x, image(end - width.after, end)}, axis);
  }
  const DNDarray period = concatenate("pad", {x, image(skipped, end)}, axis);
  return cycled("pad", period, axis, -width.before, width.before + x.shape(axis) + width.after);
}

}  // namespace

DNDarray pad(const DNDarray& x, Index width, const PadOptions& options) {
  return pad(x, std::vector(x.ndim(), PadWidth{width, width}), options);
}

DNDarray pad(const DNDarray& x, const std::vector<PadWidth>& widths, const PadOptions& options) {
  if (widths.size() == 1 && x.ndim() != 1) return pad(x, std::vector(x.ndim(), widths[0]), options);
  const PadMode mode = options.mode;
  const Shape shape = padded_shape(x, widths, mode);
  if (mode == PadMode::constant) return pad_constant(x, widths, shape, options.value);
  if (shape == x.shape()) return x.copy();
  DNDarray result = x;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (shape[axis] == x.shape(axis)) continue;
    if (mode == PadMode::wrap) {
      result = cycled("pad", result, axis, -widths[axis].before, shape[axis]);
    } else if (mode == PadMode::edge) {
      result = pad_edge(result, axis, widths[axis]);
    } else {
      result = pad_mirrored(result, axis, widths[axis], mode == PadMode::reflect ? 1 : 0);
    }
  }
  return result;
}

}  // namespace hearth
