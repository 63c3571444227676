#pragma once

#include <hearth/core/shape.hpp>
#include <optional>

namespace hearth::detail {

/// The value of an environment variable, unless it is unset or empty. Text that is no integer of
/// at least `minimum` is a ValueError naming the variable.
std::optional<Index> integer_setting(const char* name, Index minimum = 0);

/// This process's place on its node, which picks its GPU and its share of cached memory.
struct NodePlacement {
  int rank = 0;
  int size = 1;
  int world_rank = 0;  ///< Picks its own random stream.
};

/// Environment sets it; without one the process counts as alone.
NodePlacement& node_placement();

}  // namespace hearth::detail
