#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

/// The redistribute driver: `x` cut as `target`, a partition of the same shape. Returns `x` itself
/// if it is cut so already, and a view if it is replicated. Collective otherwise.
DNDarray redistribute(const DNDarray& x, const Partition& target, const char* op = "redistribute");

/// The part of `x` that this rank needs to meet its shard of an array cut as `target`, to whose
/// shape `x` broadcasts. The part broadcasts to that shard. Collective if elements must move.
Tensor aligned_shard(const char* op, const DNDarray& x, const Partition& target);

/// A box within a global array.
struct Block {
  Shape origin;
  Shape shape;
};

/// The block that each rank holds.
using Placement = std::function<Block(int rank)>;

/// Refers to `partition`, which must outlive it.
Placement placement_of(const Partition& partition);

/// What every change of layout comes down to: fills each rank's `target` from wherever its block
/// meets a rank's `source`. The source blocks are disjoint. Collective, and unseen by autograd.
void transfer(const Communicator& comm, const Tensor& source, const Placement& from,
              const Tensor& target, const Placement& to);

/// Fills each rank's `target`, which stands for its block of `to`, wherever that block meets `x`,
/// and converts the dtype. Collective if elements must move, and unseen by autograd.
void fetch_block(const DNDarray& x, const Tensor& target, const Placement& to);

/// The derivative of `fetch_block`: adds each rank's `source`, which has the dtype of `x` and
/// stands for its block of `from`, to `x` where they meet. Blocks may overlap, and add up in rank
/// order.
void add_block(const DNDarray& x, const Tensor& source, const Placement& from);

/// A split array seen as a matrix whose rows start at the split axis, cut into bands of columns.
Partition bands_of(const Partition& partition);

/// A view of `x` with the given block's elements.
Tensor block_view(const Tensor& x, const Block& block);

/// Refuses arrays on different groups of ranks.
void check_same_ranks(const char* op, const Communicator& a, const Communicator& b);
/// Refuses a partition that is cut over another number of ranks.
void check_cut_over(const char* op, const Partition& partition, const Communicator& comm);

}  // namespace hearth::detail
