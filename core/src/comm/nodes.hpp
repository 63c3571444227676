#pragma once

// Communication by nodes, for DASO.

#include <hearth/core/communicator.hpp>

namespace hearth::detail {

struct ElementRun {
  Index start = 0;
  Index length = 0;

  Index end() const { return start + length; }
};

/// The ranks of this node, as `comm.split(comm.node())` gives them. Collective.
Communicator node_from_mpi_group(const Communicator& comm);

/// The part of `count` elements that this rank carries between nodes.
ElementRun share_of_node(const Communicator& comm, Index count);

/// Makes all of `x` the mean over several nodes, weighted by their numbers of ranks. Each rank
/// fills in only its `share_of_node` beforehand. `x` is floating, and travels as it is.
Request imean_of_nodes(const Communicator& comm, const Tensor& x, Index message_elements);

}  // namespace hearth::detail
