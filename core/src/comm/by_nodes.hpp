#pragma once

// Allgather and reduce-scatter in which each rank's piece crosses to, or from, each other node
// once. On every node one rank, the piece's agent there, stands in for its owner.

#include "comm/reduction.hpp"

namespace hearth::detail {

inline bool has_two_levels(const NodeLayout& layout) {
  return layout.node_count() > 1 && layout.widest() > 1;
}

/// This rank's piece is filled already.
Task allgather_by_nodes(Mover& mover, const std::vector<Bytes>& pieces);

/// For a floating sum. Each node's term is rounded to the data's dtype.
Task scatter_by_nodes(Mover& mover, const Reduction& reduction);
Index scatter_scratch_bytes(const Reduction& reduction, const NodeLayout& layout);

}  // namespace hearth::detail
