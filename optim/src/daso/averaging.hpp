#pragma once

// The arithmetic on a model's tensors that needs no other node.

#include <hearth/core/communicator.hpp>

namespace hearth::detail {

/// A tensor that is averaged between nodes.
struct Anchored {
  std::string name;
  /// The tensor itself; for a 16-bit parameter its master copy, or else a float32 stand-in.
  Tensor live;
  /// The last mean over nodes, with the same bits on all ranks. In row order, of at least 32 bits,
  /// and on the same device as all other anchors.
  Tensor anchor;
  bool is_buffer;
  /// The 16-bit parameter that `live` stands for, if any.
  Tensor rounded = {};
};

/// Makes the buffers of a node's ranks their mean, and the parameters too if asked. Collective.
void average_in_node(const std::vector<Anchored>& tensors, const Communicator& node,
                     bool with_parameters);

/// Moves each tensor this share of the way to its anchor.
void move_to_anchors(const std::vector<Anchored>& tensors, double share);

void round_into_parameters(const std::vector<Anchored>& tensors);

}  // namespace hearth::detail
