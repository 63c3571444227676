#pragma once

#include <vector>

namespace hearth::detail {

/// Which of a group's ranks share a node. Nodes are numbered in the order of their first ranks.
class NodeLayout {
 public:
  /// `keys` has one for each rank, equal for those of one node.
  NodeLayout(int rank, const std::vector<int>& keys);
  /// Each rank on a node of its own.
  static NodeLayout apart(int rank, int size);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(nodes_.size()); }
  int node_count() const { return static_cast<int>(members_.size()); }
  int node() const { return nodes_[rank_]; }
  int node_of(int rank) const { return nodes_[rank]; }
  /// In rank order.
  const std::vector<int>& members(int node) const { return members_[node]; }
  const std::vector<int>& neighbours() const { return members_[node()]; }
  int local_rank() const { return local_rank_; }
  int local_size() const { return static_cast<int>(neighbours().size()); }
  /// The number of ranks on the fullest node.
  int widest() const { return widest_; }

 private:
  int rank_;
  int local_rank_ = 0;
  int widest_ = 0;
  std::vector<int> nodes_;
  std::vector<std::vector<int>> members_;
};

}  // namespace hearth::detail
