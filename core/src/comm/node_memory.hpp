#pragma once

#include <hearth/core/communicator.hpp>

namespace hearth::detail {

/// RAM plus swap, or what HEARTH_NODE_MEMORY_MB says.
double node_bytes();

/// What `node_bytes` gave on each rank of the world as the Environment started.
std::vector<double>& node_bytes_by_rank();

/// The same on all ranks, also where their nodes differ.
double node_bytes_of(const Communicator& comm, int rank);

}  // namespace hearth::detail
