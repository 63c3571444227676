#pragma once

// New arrays made from blocks of others. Each element goes straight to the rank that keeps it.

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

/// An array, and where its first element lies in a larger one.
struct PlacedArray {
  DNDarray array;
  Shape origin;
};

/// The array that `parts` fill between them, cut as `partition`, on the ranks and the device of the
/// first. Collective if elements must move.
DNDarray assemble(const char* op, const std::vector<PlacedArray>& parts, const Partition& partition,
                  DType dtype);

/// `concat`, for a caller of another name.
DNDarray concatenate(const char* op, const std::vector<DNDarray>& arrays, int axis);

/// `length` entries of `axis` from `start` on, where the first follows the last again and again.
/// Collective along the split axis, which then has the default cut.
DNDarray cycled(const char* op, const DNDarray& x, int axis, Index start, Index length);

/// `position` on a ring of `extent` places, which must not be 0.
constexpr Index wrapped(Index position, Index extent) {
  return (position % extent + extent) % extent;
}

}  // namespace hearth::detail
