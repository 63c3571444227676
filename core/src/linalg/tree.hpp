#pragma once

#include <hearth/core/communicator.hpp>

namespace hearth::detail {

/// One level of a binary tree over the ranks, whose root is rank 0. A parent stands for itself and
/// the `span - 1` ranks after it, and its child for the next `span`.
class TreeLevel {
 public:
  TreeLevel(Communicator comm, int span) : comm_(std::move(comm)), span_(span) {}

  int span() const { return span_; }
  bool is_parent() const { return comm_.rank() % (2 * span_) == 0 && partner() < comm_.size(); }
  bool is_child() const { return comm_.rank() % (2 * span_) == span_; }
  int partner() const { return is_child() ? comm_.rank() - span_ : comm_.rank() + span_; }

  /// Sends to the partner and receives from it, whichever is defined. Collective.
  void trade(const Tensor& outgoing, const Tensor& incoming) const {
    std::vector<Tensor> sent(comm_.size());
    std::vector<Tensor> received(comm_.size());
    if (is_parent() || is_child()) {
      sent[partner()] = outgoing;
      received[partner()] = incoming;
    }
    comm_.exchange(sent, received);
  }

 private:
  Communicator comm_;
  int span_;
};

/// From the leaves to the root.
inline std::vector<TreeLevel> tree_levels(const Communicator& comm) {
  std::vector<TreeLevel> levels;
  for (int span = 1; span < comm.size(); span *= 2) levels.emplace_back(comm, span);
  return levels;
}

}  // namespace hearth::detail
