#pragma once

// Selection from neighbouring axes of an array, by index arrays (take.cpp) or a mask (mask.cpp).
// Keys have been checked. The `put` functions are the inverses of the `take` ones, and write to the
// shard alone. Autograd follows only the `take` ones.

#include <algorithm>
#include <hearth/core/dndarray.hpp>

#include "base/function_ref.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {

/// The axes that are selected from. In a shard they are merged into one.
struct AxisRun {
  int first = 0;
  int count = 1;

  bool holds(std::optional<int> axis) const {
    return axis && *axis >= first && *axis < first + count;
  }

  Shape extents(const Shape& shape) const {
    return {shape.begin() + first, shape.begin() + first + count};
  }

  /// `shape` with these axes replaced by others.
  Shape replaced(const Shape& shape, const Shape& others) const {
    Shape result(shape.begin(), shape.begin() + first);
    for (const Index extent : others) result.push_back(extent);
    for (int axis = first + count; axis < shape.size(); ++axis) result.push_back(shape[axis]);
    return result;
  }

  /// The same for a partition that is not split along one of them, and keeps its cut.
  Partition replaced(const Partition& partition, const Shape& others) const {
    const Shape shape = replaced(partition.shape(), others);
    const auto split = partition.split();
    if (!split) return Partition(shape);
    return partition.same_cut(shape, *split < first ? *split : *split - count + others.size());
  }

  Shape merged(const Shape& shape) const { return replaced(shape, {product(extents(shape))}); }
  /// A contiguous view if there is one, and otherwise a copy.
  Tensor merged(const Tensor& shard) const {
    return shard.contiguous().reshape(merged(shard.shape()));
  }

  /// Lets `write` change the merged form of `shard`.
  void write_merged(const Tensor& shard, FunctionRef<void(const Tensor&)> write) const {
    const Tensor dense = merged(shard);
    write(dense);
    if (!shard.is_contiguous()) shard.copy_(dense.reshape(shard.shape()));
  }
};

/// Refuses indices that are no integers, or out of range for an axis of this extent. Collective if
/// they are split.
void check_indices(const char* op, const DNDarray& indices, int axis, Index extent);

/// `indices` has an array for each of the axes, and they broadcast.
DNDarray take_points(const char* op, const DNDarray& x, AxisRun axes,
                     const std::vector<DNDarray>& indices);
void put_points(const char* op, const DNDarray& x, AxisRun axes,
                const std::vector<DNDarray>& indices, const DNDarray& values);

/// `mask` has the extents of the axes.
DNDarray take_masked(const DNDarray& x, AxisRun axes, const DNDarray& mask);
void put_masked(const DNDarray& x, AxisRun axes, const DNDarray& mask, const DNDarray& values);

}  // namespace hearth::detail
