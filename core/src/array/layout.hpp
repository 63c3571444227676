#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

/// The redistribute driver: `x` cut as `target`, a partition of the same shape. Returns `x` itself
/// if it is cut so already. Collective.
DNDarray redistribute(const DNDarray& x, const Partition& target);

}  // namespace hearth::detail
