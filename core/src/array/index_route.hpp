#pragma once

#include <hearth/core/dndarray.hpp>

#include "base/function_ref.hpp"

namespace hearth::detail {

/// The driver that gathers and scatters by global index. It leads each rank's own list of positions
/// along a split axis to the ranks that hold them. All its calls are collective.
///
/// Skewed positions can all belong to one rank, so an owner works through the lists of the ranks,
/// in their order, in rounds that are never much larger than a shard.
class IndexRoute {
 public:
  /// `cut` has one axis. `positions` are int64, in range, and on the device of the shards.
  IndexRoute(Communicator comm, const Partition& cut, Tensor positions);

  /// The entries at this rank's positions. `shard` is contiguous, and cut along `axis`.
  Tensor fetch(const Tensor& shard, int axis) const;
  /// The inverse. Of equal positions, the last one of the last rank wins.
  void store(const Tensor& shard, int axis, const Tensor& values) const;
  /// The derivative of `fetch`: adds the values to the entries at their positions.
  void add(const Tensor& shard, int axis, const Tensor& values) const;

 private:
  /// Positions that have one owner, in the order of the list.
  struct Bundle {
    Tensor entries;  ///< Counted within the owner's shard.
    Tensor slots;    ///< Their places in the list.
  };

  /// For each rank, and undefined where there are none:
  struct Round {
    std::vector<Tensor> slots;    ///< the places in our list that it serves,
    std::vector<Tensor> entries;  ///< and the entries of our shard that it names.
  };

  void sort_by_owner(Bundle bundle, const Partition& cut, int first, int end);
  void for_each_round(FunctionRef<void(Round&)> work) const;

  Communicator comm_;
  Device device_;
  Index length_;
  std::vector<Bundle> bundles_;
  Counts ahead_;  // For each owner, the positions that earlier ranks have for it.
  Counts asked_;  // The positions that each rank has for us.
  Index round_size_ = 0;
  Index rounds_ = 0;
};

}  // namespace hearth::detail
