#pragma once

#include "comm/mover.hpp"
#include "comm/nodes.hpp"

namespace hearth::detail {

/// An allreduce that combines within each node, then between nodes, and spreads the result within
/// each node. A node's ranks share the work, and its term leaves it once.
struct TwoLevelReduction {
  CombineRule rule;
  Bytes data;
  /// What the nodes' terms and their total are rounded to, and travel as.
  DType wire = float32;
  PerRank<double> weights;
  /// Whether each rank's share of `data` is its node's term already, with the weight of the node's
  /// first rank. It then runs in one round of any length, and paced, as it is background work.
  bool starts_from_nodes = false;
  std::optional<Index> message_elements;
  /// The data of each rank of this node, where this process has all of them mapped.
  PerRank<std::byte*> mapped;

  /// The most that `run` asks for.
  Index scratch_bytes(const NodeLayout& nodes) const;
  /// `nodes` may differ from the mover's own.
  Task run(Mover& mover, const NodeLayout& nodes) const;
  /// The same bits, when this rank can read the whole data of every rank in host memory.
  void combine_alone(const NodeLayout& nodes, const PerRank<const std::byte*>& inputs) const;
};

/// The part of `count` elements that this rank carries between nodes.
ElementRun share_of_node(const NodeLayout& nodes, Index count);

}  // namespace hearth::detail
