#pragma once

#include <hearth/core/partition.hpp>

#include "base/shapes.hpp"

namespace hearth::detail {

/// One rank's part of an array that a file holds in row order.
struct Slab {
  Slab(const Partition& partition, int rank)
      : whole(partition.shape()),
        shape(partition.local_shape(rank)),
        axis(partition.split().value_or(0)),
        start(partition.split() ? partition.offset(rank) : 0) {}

  /// The number of stretches of the file that it occupies, which are evenly spaced.
  Index run_count() const {
    if (product(shape) == 0) return 0;
    return shape == whole ? 1 : product(Shape(shape.begin(), shape.begin() + axis));
  }

  /// Calls `visit(offset in the stored array, offset in the slab, length)` for each, in bytes.
  template <class Visit>
  void for_each_run(Index item_bytes, Visit&& visit) const {
    const Index count = run_count();
    if (count == 0) return;
    const Index length = product(shape) / count * item_bytes;
    const Index spacing = product(whole) / count * item_bytes;
    const Index first = start == 0 ? 0 : start * (spacing / whole[axis]);
    for (Index run = 0; run < count; ++run) visit(first + run * spacing, run * length, length);
  }

  /// Whether no part of the array lies after it.
  bool is_last() const { return whole.empty() || start + shape[axis] == whole[axis]; }

  Shape whole;
  Shape shape;
  int axis;
  Index start;
};

}  // namespace hearth::detail
