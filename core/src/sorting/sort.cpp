#include "sorting/sort.hpp"

#include <hearth/core/selection.hpp>

#include "array/axes.hpp"
#include "array/layout.hpp"
#include "autograd/node.hpp"
#include "base/check.hpp"
#include "sorting/select.hpp"
#include "tensor/scatter_add.hpp"
#include "tensor/take.hpp"

namespace hearth {
namespace detail {
namespace {

KeyCoding coding_for(bool descending, Wanted wanted) {
  return {.descending = descending, .lossless = wanted == Wanted::keys};
}

SortedArray<Tensor> as_shard(Sorted sorted, const Shape& shape, int axis, DType dtype,
                             KeyCoding coding) {
  const Lines lines = Lines::along(shape.size(), axis);
  SortedArray<Tensor> shard;
  if (sorted.keys.defined()) {
    shard.values = lines.restored(from_keys(std::move(sorted.keys), dtype, coding), shape);
  }
  if (sorted.order.defined()) shard.indices = lines.restored(sorted.order, shape);
  return shard;
}

SortedArray<Tensor> sort_along(const Tensor& x, int axis, bool descending, Wanted wanted) {
  const KeyCoding coding = coding_for(descending, wanted);
  return as_shard(sort_within(key_matrix(x, AxisMask{1} << axis, coding), wanted), x.shape(), axis,
                  x.dtype(), coding);
}

template <class Array>
SortedArray<Array> checked_sort(const char* op, const Array& x, const SortOptions& options,
                                Wanted wanted) {
  check_ordered(op, x.dtype());
  return sort_along(x, checked_axis(op, options.axis, x.ndim()), options.descending, wanted);
}

/// The first `k` columns of the order of a matrix of keys, which it uses up.
Tensor first_places(const Tensor& keys, Index k) {
  const Index lines = keys.shape(0);
  if (k == 0 || 4 * k > keys.shape(1) || !has_long_lines(keys))
    return order_keys(keys).narrow(1, 0, k);
  Tensor places = Tensor::empty({lines, k}, {int64, keys.device()});
  for (Index row = 0; row < lines; ++row) {
    const Tensor line = keys[row];
    const Compaction leading(line <= select_in_line(Line(line.clone()), {k - 1})[0]);
    places[row] =
        take_unchecked(leading.positions(), order_keys(leading.select(line, 0)).narrow(0, 0, k), 0);
  }
  return places;
}

TopK<Tensor> leading(const Tensor& x, Index k, int axis, bool largest) {
  const Lines lines = Lines::along(x.ndim(), axis);
  const Tensor matrix = lines.arranged(x).reshape(lines.matrix_shape(x.shape()));
  const Tensor places = first_places(to_keys(matrix, {.descending = largest}), k).clone();
  Shape shape = x.shape();
  shape[axis] = k;
  return {lines.restored(take_in_lines(matrix, places), shape), lines.restored(places, shape)};
}

/// Each rank puts forward its own best, and those are sorted across the ranks.
TopK<DNDarray> leading_across(const DNDarray& x, Index k, int axis, bool largest) {
  const Communicator& comm = x.comm();
  Counts counts = x.partition().counts();
  Shape shape = x.shape();
  shape[axis] = 0;
  for (Index& count : counts) shape[axis] += count = std::min(count, k);
  const Partition cut(shape, axis, counts);
  const TopK<Tensor> own = leading(x.local(), counts[comm.rank()], axis, largest);
  const DNDarray values(own.values, cut, comm);
  const DNDarray indices(own.indices + x.partition().offset(comm.rank()), cut, comm);
  const DNDarray order = sort_along(values, axis, largest, Wanted::order).indices;
  const DNDarray chosen = index_axis(order, axis, Slice{0, k}).balance();
  return {take_along_axis(values, chosen, axis).resplit_(axis),
          take_along_axis(indices, chosen, axis).resplit_(axis)};
}

/// The elements at distinct `places` of each line, in a way that autograd follows.
Tensor picked(const char* op, const Tensor& x, const Tensor& places, int axis) {
  const Tensor positions = Tensor::arange(x.size(), {int64, x.device()}).reshape(x.shape());
  const Tensor chosen =
      positions.index(at_axis(axis, Slice{0, 1})) + places * row_major_strides(x.shape())[axis];
  return take_followed(op, x.flatten(), chosen.flatten(), 0, Repeats::none).reshape(places.shape());
}

DNDarray picked(const char* op, const DNDarray& x, const DNDarray& places, int axis) {
  if (x.split() == axis) return redistribute(take_along_axis(x, places, axis), places.partition());
  return {picked(op, x.local(), places.local(), axis), places.partition(), x.comm()};
}

template <class Array>
Array sorted_values(const Array& x, const SortOptions& options) {
  if (!x.requires_grad() || !is_grad_enabled()) {
    return checked_sort("sort", x, options, Wanted::keys).values;
  }
  const Array order = checked_sort("sort", x, options, Wanted::order).indices;
  return picked("sort", x, order, checked_axis("sort", options.axis, x.ndim()));
}

int checked_topk_axis(const Shape& shape, DType dtype, Index k, int given) {
  check_ordered("topk", dtype);
  const int axis = checked_axis("topk", given, shape.size());
  if (k < 0 || k > shape[axis]) {
    fail<ValueError>("topk: k is {}, but axis {} of shape {} allows 0 to {}", k, axis, shape,
                     shape[axis]);
  }
  return axis;
}

}  // namespace

Tensor key_matrix(const Tensor& x, AxisMask axes, KeyCoding coding) {
  const Lines lines(x.ndim(), axes);
  return to_keys(lines.arranged(x), coding).reshape(lines.matrix_shape(x.shape()));
}

DNDarray shared_key_matrix(const DNDarray& x, AxisMask axes, KeyCoding coding) {
  const Lines lines(x.ndim(), axes);
  Counts lengths;
  for (const Shape& shard : x.lshape_map()) lengths.push_back(lines.matrix_shape(shard)[1]);
  return {key_matrix(x.local(), axes, coding), Partition(lines.matrix_shape(x.shape()), 1, lengths),
          x.comm()};
}

SortedArray<DNDarray> sort_along(const DNDarray& x, int axis, bool descending, Wanted wanted) {
  const Partition cut = partition_along("sort", x, x.shape(), axis);
  const KeyCoding coding = coding_for(descending, wanted);
  const SortedArray<Tensor> shard =
      x.split() != axis
          ? sort_along(x.local(), axis, descending, wanted)
          : as_shard(sort_across(shared_key_matrix(x, AxisMask{1} << axis, coding), wanted),
                     cut.local_shape(x.comm().rank()), axis, x.dtype(), coding);
  const auto spread = [&](const Tensor& part) {
    return part.defined() ? DNDarray(part, cut, x.comm()) : DNDarray();
  };
  return {spread(shard.values), spread(shard.indices)};
}

}  // namespace detail

using detail::checked_sort;
using detail::Wanted;

DNDarray sort(const DNDarray& x, const SortOptions& options) {
  return detail::sorted_values(x, options);
}

Tensor sort(const Tensor& x, const SortOptions& options) {
  return detail::sorted_values(x, options);
}

DNDarray argsort(const DNDarray& x, const SortOptions& options) {
  return checked_sort("argsort", x, options, Wanted::order).indices;
}

Tensor argsort(const Tensor& x, const SortOptions& options) {
  return checked_sort("argsort", x, options, Wanted::order).indices;
}

TopK<Tensor> topk(const Tensor& x, Index k, const TopKOptions& options) {
  const int axis = detail::checked_topk_axis(x.shape(), x.dtype(), k, options.axis);
  TopK<Tensor> best = detail::leading(x, k, axis, options.largest);
  if (detail::needs_recording(x)) best.values = detail::picked("topk", x, best.indices, axis);
  return best;
}

TopK<DNDarray> topk(const DNDarray& x, Index k, const TopKOptions& options) {
  const int axis = detail::checked_topk_axis(x.shape(), x.dtype(), k, options.axis);
  if (x.split() == axis) {
    TopK<DNDarray> best = detail::leading_across(x, k, axis, options.largest);
    if (detail::needs_recording(x.local())) {
      best.values = detail::picked("topk", x, best.indices, axis);
    }
    return best;
  }
  Shape shape = x.shape();
  shape[axis] = k;
  const Partition cut = detail::partition_along("topk", x, shape, axis);
  const TopK<Tensor> best = topk(x.local(), k, options);
  return {{best.values, cut, x.comm()}, {best.indices, cut, x.comm()}};
}

}  // namespace hearth
