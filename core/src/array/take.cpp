// Selection by index arrays. The indices into several axes become positions along one merged axis.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/selection.hpp>
#include <numeric>

#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "array/index_route.hpp"
#include "array/layout.hpp"
#include "array/selection.hpp"
#include "base/check.hpp"
#include "tensor/scatter_add.hpp"

namespace hearth {
namespace detail {
namespace {

/// Which ranks ask for which of the points that index arrays name, and where those lie.
class Points {
 public:
  Points(const char* op, const DNDarray& x, AxisRun axes, const std::vector<DNDarray>& indices)
      : op_(op), x_(x), axes_(axes), indices_(indices), order_(Shape::filled(x.ndim(), 0)) {
    std::iota(order_.begin(), order_.end(), 0);
    // With the split axis first among the merged ones, a shard is one run of the positions.
    if (are_spread()) {
      std::rotate(&order_[axes.first], &order_[*x.split()], order_.begin() + *x.split() + 1);
    }
  }

  bool are_spread() const { return axes_.holds(x_.split()); }

  Shape shape() const {
    Shape shape;
    for (const DNDarray& index : indices_) shape = broadcast_shapes(op_, shape, index.shape());
    checked_size(op_, axes_.replaced(x_.shape(), shape));
    return shape;
  }

  /// How the points are shared out for a read.
  Partition cut() const {
    const Shape all = shape();
    if (all.empty() || (x_.split() && !are_spread())) return Partition(all);
    for (const DNDarray& index : indices_) {
      if (!index.split()) continue;
      const int axis = *index.split() + all.size() - index.ndim();
      if (index.shape(*index.split()) == all[axis]) return index.partition().same_cut(all, axis);
    }
    const auto is_split = [](const DNDarray& index) { return index.split().has_value(); };
    if (!x_.split() && std::none_of(indices_.begin(), indices_.end(), is_split)) {
      return Partition(all);
    }
    const auto longest = static_cast<int>(std::max_element(all.begin(), all.end()) - all.begin());
    return {all, longest, x_.comm().size()};
  }

  /// The partition of the selected values, for points that are shared out as `cut`.
  Partition selected(const Partition& cut) const {
    if (x_.split() && !are_spread()) return axes_.replaced(x_.partition(), cut.shape());
    const Shape shape = axes_.replaced(x_.shape(), cut.shape());
    return cut.split() ? cut.same_cut(shape, axes_.first + *cut.split()) : Partition(shape);
  }

  /// This rank's points, in row order, as positions along the merged axis.
  Tensor positions(const Partition& cut) const {
    Tensor total;
    for (int place = axes_.first; place < axes_.first + axes_.count; ++place) {
      const Index extent = x_.shape()[order_[place]];
      const auto wrapped = [extent](Expr index) {
        const Expr wide = index.astype(int64);
        return where(wide < 0, wide + extent, wide);
      };
      const auto appended = [&](Expr outer, Expr index) { return outer * extent + wrapped(index); };
      const Tensor own =
          aligned_shard(op_, indices_[order_[place] - axes_.first], cut).to(x_.device());
      total = total.defined() ? fuse(appended, std::move(total), own) : fuse(wrapped, own);
    }
    return total.reshape({total.size()});
  }

  /// The shard, with the axes in the order in which they are merged.
  Tensor shard() const { return x_.local().permute(order_); }

  IndexRoute route(Tensor positions) const {
    Shape others = axes_.extents(x_.shape());
    others.erase_at(*x_.split() - axes_.first);
    Counts counts = x_.partition().counts();
    for (Index& count : counts) count *= product(others);
    const Partition merged({product(axes_.extents(x_.shape()))}, 0, counts);
    return {x_.comm(), merged, std::move(positions)};
  }

 private:
  const char* op_;
  const DNDarray& x_;
  AxisRun axes_;
  const std::vector<DNDarray>& indices_;
  Shape order_;
};

/// The entries of the merged `source` at points that may lie on any rank.
Tensor fetch_points(const char* op, const Points& points, const Partition& cut,
                    const Tensor& source, int axis, const Communicator& comm) {
  IndexRoute route = points.route(points.positions(cut));
  Tensor entries = route.fetch(source, axis);
  if (!needs_recording(source)) return entries;
  // Where all ranks asked for the same point, each has its whole gradient.
  const bool counts = cut.split() || comm.rank() == 0;
  const auto rule = [route = std::move(route), axis, counts](BackwardContext& context) {
    const Tensor total = context.allocate_gradient(0).zero_();
    route.add(total, axis, counts ? context.gradient : empty_like(context.gradient).zero_());
    context.set_gradient(0, total);
  };
  record_together(op, comm, {&entries, 1}, {&source, 1}, rule);
  return entries;
}

/// The index arrays of `take_along_axis`: `indices`, and for each other axis its own positions.
std::vector<DNDarray> line_indices(const DNDarray& x, const DNDarray& indices, int axis) {
  std::vector<DNDarray> arrays(x.ndim(), indices);
  for (int other = 0; other < x.ndim(); ++other) {
    if (other == axis) continue;
    Shape shape = Shape::filled(x.ndim(), 1);
    shape[other] = x.shape(other);
    arrays[other] = {Tensor::arange(shape[other], {int64, x.device()}).reshape(shape),
                     Partition(shape), x.comm()};
  }
  return arrays;
}

}  // namespace

void check_indices(const char* op, const DNDarray& indices, int axis, Index extent) {
  if (!is_integer(indices.dtype())) {
    fail<TypeError>("{}: expected integer indices, got {}", op, indices.dtype());
  }
  if (indices.size() == 0) return;
  check_dense_capacity(op, indices);
  for (const Scalar& extreme : {min(indices).item(), max(indices).item()}) {
    const auto index = extreme.to<Index>();
    if (extreme.dtype() == uint64 || index < -extent || index >= extent) {
      fail<IndexError>("{}: index {} is out of range for axis {} of length {}", op, extreme, axis,
                       extent);
    }
  }
}

DNDarray take_points(const char* op, const DNDarray& x, AxisRun axes,
                     const std::vector<DNDarray>& indices) {
  const Points points(op, x, axes, indices);
  const Partition cut = points.cut();
  const Partition result = points.selected(cut);
  check_capacity(op, result, x.dtype(), x);
  check_capacity(op, cut, int64, x);
  check_dense_capacity(op, x);
  Tensor source = axes.merged(points.shard());
  if (!x.split() && cut.split()) source = summing_gradients(op, source, x.comm());
  const Tensor shard =
      points.are_spread() && x.comm().size() > 1
          ? fetch_points(op, points, cut, source, axes.first, x.comm())
          : take_followed(op, source, points.positions(cut), axes.first, Repeats::possible);
  return {shard.reshape(result.local_shape(x.comm().rank())), result, x.comm()};
}

void put_points(const char* op, const DNDarray& x, AxisRun axes,
                const std::vector<DNDarray>& indices, const DNDarray& values) {
  const Points points(op, x, axes, indices);
  const Partition cut = points.are_spread() ? points.cut() : Partition(points.shape());
  DNDarray own = redistribute(values, points.selected(cut));
  Tensor positions = points.positions(cut);
  const AxisRun listed{axes.first, cut.shape().size()};
  Tensor entries;
  if (cut.split() > 0) {
    // The last in row order must win, so the ranks must hold the points in that order.
    const DNDarray grid(positions.reshape(cut.local_shape(x.comm().rank())), cut, x.comm());
    const DNDarray list = grid.reshape({grid.size()}, 0);
    own = own.reshape(listed.merged(own.shape()), axes.first);
    entries = redistribute(own, list.partition().same_cut(own.shape(), axes.first)).local();
    positions = list.local();
  } else {
    entries = listed.merged(own.local());
  }
  axes.write_merged(points.shard(), [&](const Tensor& target) {
    if (points.are_spread() && x.comm().size() > 1) {
      points.route(std::move(positions)).store(target, axes.first, entries);
    } else {
      put_unchecked(target, positions, entries, axes.first, Repeats::possible);
    }
  });
}

}  // namespace detail

DNDarray take(const DNDarray& x, const DNDarray& indices, int axis) {
  axis = detail::checked_axis("take", axis, x.ndim());
  detail::check_same_ranks("take", x.comm(), indices.comm());
  if (indices.ndim() != 1) {
    detail::fail<ValueError>("take: expected indices with one axis, got shape {}", indices.shape());
  }
  detail::check_indices("take", indices, axis, x.shape(axis));
  return detail::take_points("take", x, {axis}, {indices});
}

DNDarray take(const DNDarray& x, const std::vector<Index>& indices, int axis) {
  const Tensor list = Tensor::from_vector(indices, {}, {.device = cpu});
  return take(x, DNDarray(list, Partition(list.shape()), x.comm()), axis);
}

DNDarray take_along_axis(const DNDarray& x, const DNDarray& indices, int axis) {
  const char* op = "take_along_axis";
  axis = detail::checked_axis(op, axis, x.ndim());
  detail::check_same_ranks(op, x.comm(), indices.comm());
  bool fits = indices.ndim() == x.ndim();
  for (int other = 0; fits && other < x.ndim(); ++other) {
    const Index extent = indices.shape(other);
    fits = other == axis || extent == x.shape(other) || extent == 1 || x.shape(other) == 1;
  }
  if (!fits) {
    detail::fail<ValueError>("{}: indices of shape {} do not match shape {} off axis {}", op,
                             indices.shape(), x.shape(), axis);
  }
  detail::check_indices(op, indices, axis, x.shape(axis));
  const auto pick = [&](const DNDarray& source, const DNDarray& chosen) {
    return detail::take_points(op, source, {0, x.ndim()},
                               detail::line_indices(source, chosen, axis));
  };
  Shape shape = x.shape();
  shape[axis] = indices.shape(axis);
  shape = detail::broadcast_shapes(op, shape, indices.shape());
  detail::checked_size(op, shape);
  detail::check_dense_capacity(op, x);
  const auto split = x.split();
  if (!split || *split == axis || x.shape(*split) != shape[*split]) {
    return pick(x, indices);
  }
  // Each line lies within a shard.
  const auto alone = [](const Tensor& shard) {
    return DNDarray(shard, Partition(shard.shape()), Communicator::self());
  };
  const Partition result = x.partition().same_cut(shape, *split);
  detail::check_capacity(op, result, x.dtype(), x);
  const DNDarray own = pick(alone(x.local()), alone(detail::aligned_shard(op, indices, result)));
  return {own.local(), result, x.comm()};
}

}  // namespace hearth
