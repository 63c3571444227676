#pragma once

// What the functions that work along one axis of an array share.

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

/// Refuses an array with fewer than `least` axes.
void check_has_axes(const char* op, const DNDarray& x, int least);

/// The key that applies `entry` to one axis alone.
Indexers at_axis(int axis, const Indexer& entry);

/// `x` indexed by `entry` at `axis` alone.
DNDarray index_axis(const DNDarray& x, int axis, const Indexer& entry);

/// A view of `x` with `before` new axes in front of its own, and `after` behind them.
DNDarray with_new_axes(const DNDarray& x, int before, int after);

/// The partition of a result of `shape` that comes from working along `axis` of `x`: the default
/// cut if that is the split axis, and otherwise the cut of `x`. Refuses a shape that is too large.
Partition partition_along(const char* op, const DNDarray& x, const Shape& shape,
                          std::optional<int> axis);

}  // namespace hearth::detail
