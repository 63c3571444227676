#pragma once

#include <hearth/core/partition.hpp>

#include "base/shapes.hpp"

namespace hearth::detail {

/// A part of an array that a file holds in row order: on each axis, `shape` entries from `start`,
/// `step` apart.
struct Slab {
  /// All of it.
  explicit Slab(const Shape& whole)
      : whole(whole),
        shape(whole),
        start(Shape::filled(whole.size(), 0)),
        step(Shape::filled(whole.size(), 1)) {}

  /// What one rank holds.
  Slab(const Partition& partition, int rank) : Slab(partition.shape()) {
    shape = partition.local_shape(rank);
    if (const auto axis = partition.split()) start[*axis] = partition.offset(rank);
  }

  /// Calls `visit(offset in the stored array, offset in the slab, length)`, in bytes, for each
  /// stretch of the file that it occupies, from first to last.
  template <class Visit>
  void for_each_run(Index item_bytes, Visit&& visit) const {
    const Index total = product(shape) * item_bytes;
    if (total == 0) return;
    Shape spacing = row_major_strides(whole);
    Index stored = 0;
    for (int axis = 0; axis < whole.size(); ++axis) {
      stored += start[axis] * spacing[axis] * item_bytes;
      spacing[axis] *= step[axis] * item_bytes;
    }
    Index length = item_bytes;
    int outer = whole.size();
    while (outer > 0 && (spacing[outer - 1] == length || shape[outer - 1] == 1)) {
      length *= shape[--outer];
    }

    Shape position = Shape::filled(outer, 0);
    for (Index local = 0; local < total; local += length) {
      visit(stored, local, length);
      for (int axis = outer - 1; axis >= 0; --axis) {
        stored += spacing[axis];
        if (++position[axis] < shape[axis]) break;
        stored -= spacing[axis] * shape[axis];
        position[axis] = 0;
      }
    }
  }

  Shape whole;
  Shape shape;
  Shape start;
  Shape step;  ///< Positive.
};

}  // namespace hearth::detail
