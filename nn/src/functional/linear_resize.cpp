// Both passes gather, so that the gradient needs no atomic adds and has the same bits in every run.

#include "functional/linear_resize.hpp"

#include <algorithm>
#include <cmath>
#include <hearth/core/tensor_functions.hpp>

#include "autograd/node.hpp"
#include "base/shapes.hpp"
#include "tensor/take.hpp"

namespace hearth::detail {
namespace {

/// Where the entries of the result lie among those of the input.
struct Grid {
  Expr source(Expr place) const {
    return minimum(maximum(place.astype(float64) * step + origin, 0), input - 1);
  }

  Index input, output;
  double step, origin;
};

/// A view of `values` that broadcasts along the `later` axes.
Tensor before_axes(const Tensor& values, int later) {
  Shape shape = values.shape();
  shape.resize(shape.size() + later, 1);
  return values.reshape(shape);
}

Tensor blend_neighbours(const Tensor& x, int axis, const Grid& grid) {
  const Tensor sources = fuse([&](Expr place) { return grid.source(place); },
                              Tensor::arange(grid.output, {.device = x.device()}));
  const Tensor below = sources.astype(int64);
  const Tensor shares = (sources - below).astype(x.dtype());
  return fuse([](Expr low, Expr high, Expr share) { return low * (1 - share) + high * share; },
              take_unchecked(x, below, axis),
              take_unchecked(x, minimum(below + 1, grid.input - 1), axis),
              before_axes(shares, x.ndim() - 1 - axis));
}

/// Each input collects from the run of outputs that lie less than one entry away from it.
Tensor collect_gradient(const Tensor& dy, int axis, const Grid& grid) {
  const bool from_all = grid.step * static_cast<double>(grid.output) <= 2;
  const Index run = from_all ? grid.output : static_cast<Index>(std::ceil(2 / grid.step)) + 1;
  const double density = from_all ? 0 : 1 / grid.step;
  const Tensor entries = Tensor::arange(grid.input, {.device = dy.device()});
  const auto place_of = [&](Expr k, Expr entry) {
    return k + maximum((entry.astype(float64) - 1 - grid.origin) * density, 0).astype(int64);
  };
  const Tensor places =
      fuse(place_of, Tensor::arange(run, {.device = dy.device()}).reshape({run, 1}), entries);
  const auto share_of = [&](Expr place, Expr entry) {
    return where(place < grid.output, 1 - abs(grid.source(place) - entry), 0).astype(dy.dtype());
  };
  Shape shape = dy.shape();
  shape[axis] = grid.input;
  shape.insert_at(axis, run);
  Tensor terms =
      take_unchecked(dy, minimum(places, grid.output - 1).flatten(), axis).reshape(shape);
  return sum(
      fuse([](Expr term, Expr share) { return where(share > 0, term * share, 0); },
           std::move(terms), before_axes(fuse(share_of, places, entries), dy.ndim() - 1 - axis)),
      axis);
}

/// Runs `pass` with the axes in `order`, since gathering works in row order.
Tensor in_order(Tensor (*pass)(const Tensor&, int, const Grid&), const Tensor& x, int axis,
                const Grid& grid, const Shape& order) {
  Shape inverse = order;
  for (int k = 0; k < order.size(); ++k) inverse[order[k]] = k;
  const Tensor rows = x.detach().permute(order).contiguous();
  return pass(rows, static_cast<int>(inverse[axis]), grid).permute(inverse);
}

}  // namespace

Tensor resize_linearly(const Tensor& x, int axis, Index length, double step, bool align_corners) {
  if (length == x.shape(axis)) return x;
  Grid grid{x.shape(axis), length, step, (step - 1) / 2};
  if (align_corners) {
    grid.origin = 0;
    grid.step =
        length > 1 ? static_cast<double>(grid.input - 1) / static_cast<double>(length - 1) : 0;
  }
  const Shape order = memory_order(x.shape(), x.strides());
  Tensor y = in_order(blend_neighbours, x, axis, grid, order);
  if (!needs_recording(x)) return y;
  record("interpolate", y, {x}, [axis, grid, order](BackwardContext& context) {
    context.set_gradient(0, in_order(collect_gradient, context.gradient, axis, grid, order));
  });
  return y;
}

}  // namespace hearth::detail
