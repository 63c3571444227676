#include <hearth/core/array_functions.hpp>
#include <hearth/core/manipulation.hpp>
#include <hearth/core/selection.hpp>

#include "base/shapes.hpp"
#include "options.hpp"

HEARTH_ENUM(GridIndexing, "xy", "ij")
HEARTH_ENUM(PadMode, "constant", "edge", "reflect", "symmetric", "wrap")

namespace hearth::python {
namespace {

HEARTH_BINDINGS(manipulation, "", m) {
  using X = const DNDarray&;
  using MaybeX = const std::optional<DNDarray>&;
  using Arrays = const std::vector<DNDarray>&;
  using Axis = std::optional<int>;
  using Numbers = const Shape&;
  m.def("permute_dims", &permute_dims, unlocked);
  m.def("swapaxes", &swapaxes, unlocked);
  m.def("matrix_transpose", &matrix_transpose, unlocked);
  m.def(
      "moveaxis", [](X x, Numbers from, Numbers to) { return moveaxis(x, Axes(from), Axes(to)); },
      unlocked);
  m.def("expand_dims", &expand_dims, unlocked);
  m.def(
      "squeeze", [](X x, MaybeAxes axes) { return squeeze(x, axes_of(axes)); }, unlocked);
  m.def(
      "flip", [](X x, MaybeAxes axes) { return flip(x, axes_of(axes)); }, unlocked);
  m.def("rot90", &rot90, unlocked);
  m.def(
      "reshape",
      [](X x, Numbers shape, Axis new_split, std::optional<bool> copy) {
        return reshape(x, shape, ReshapeOptions{new_split, copy});
      },
      unlocked);
  m.def("broadcast_to", &broadcast_to, unlocked);
  m.def("broadcast_arrays", &broadcast_arrays, unlocked);
  m.def("broadcast_shapes", [](const std::vector<Shape>& shapes) {
    Shape common;
    for (const Shape& shape : shapes)
      common = detail::broadcast_shapes("broadcast_shapes", common, shape);
    return common;
  });
  m.def(
      "meshgrid", [](Arrays vectors, GridIndexing order) { return meshgrid(vectors, {order}); },
      unlocked);
  m.def("concat", &concat, unlocked);
  m.def("stack", &stack, unlocked);
  m.def("hstack", &hstack, unlocked);
  m.def("vstack", &vstack, unlocked);
  m.def("dstack", &dstack, unlocked);
  m.def("column_stack", &column_stack, unlocked);
  m.def(
      "split_evenly", [](X x, Index count, int axis) { return split(x, count, axis); }, unlocked);
  m.def(
      "split_at", [](X x, const Counts& places, int axis) { return split(x, places, axis); },
      unlocked);
  m.def("unstack", &unstack, unlocked);
  m.def(
      "roll",
      [](X x, Numbers shifts, MaybeAxes axes) {
        return shifts.size() == 1 ? roll(x, shifts[0], axes_of(axes))
                                  : roll(x, shifts, axes_of(axes));
      },
      unlocked);
  m.def("tile", &tile, unlocked);
  m.def("repeat_all", nb::overload_cast<X, Index, Axis>(&repeat), unlocked);
  m.def("repeat_each", nb::overload_cast<X, X, Axis>(&repeat), unlocked);
  m.def(
      "pad",
      [](X x, const std::vector<std::pair<Index, Index>>& pairs, PadMode mode,
         const Scalar& value) {
        std::vector<PadWidth> widths(pairs.size());
        for (std::size_t i = 0; i < pairs.size(); ++i)
          widths[i] = {pairs[i].first, pairs[i].second};
        return pad(x, widths, {mode, value});
      },
      unlocked);
  m.def("unfold", &unfold, unlocked);
  m.def(
      "diff",
      [](X x, int axis, int n, MaybeX before, MaybeX after) {
        return diff(x, {axis, n, before, after});
      },
      unlocked);
  m.def("tril", &tril, unlocked);
  m.def("triu", &triu, unlocked);
  m.def("diag", &diag, unlocked);
  m.def(
      "diagonal",
      [](X x, Index offset, int axis1, int axis2) {
        return diagonal(x, {offset, axis1, axis2});
      },
      unlocked);
  m.def("take", nb::overload_cast<X, X, int>(&take), unlocked);
  m.def("take_along_axis", &take_along_axis, unlocked);
}

}  // namespace
}  // namespace hearth::python
