#pragma once

// State of which every rank has its own. All of this is collective.

#include <hearth/core/state_dict.hpp>

namespace hearth::detail {

/// If the tensors' names or forms differ by rank, or the `settings` do, it is a ValueError from
/// `op`.
void check_alike(const char* op, const std::vector<NamedTensor>& tensors,
                 const std::string& settings, const Communicator& comm);

/// Gives all ranks the values of rank 0, except where they are sharded.
void copy_from_first_rank(const std::vector<NamedTensor>& tensors, const Communicator& comm);

/// The same in one message, for small tensors whose values float64 can hold.
void copy_small_from_first_rank(const std::vector<Tensor>& tensors, const Communicator& comm);

/// Checks the tensors, and gives all ranks those of rank 0.
inline void replicate(const char* op, const std::vector<NamedTensor>& tensors,
                      const std::string& settings, const Communicator& comm) {
  check_alike(op, tensors, settings, comm);
  copy_from_first_rank(tensors, comm);
}

/// Copies each rank's tensors and numbers into Replicas. Ranks may lack some of the entries.
StateDict stack_replicas(const StateDict& own, const Communicator& comm);

/// What this rank gave to `stack_replicas`, on as many ranks as there are now.
StateDict own_replica(const StateDict& stacked, const Communicator& comm);

/// The mean of the floating tensors of `saved_ranks` ranks. Of other tensors, and of numbers, the
/// first rank's that had one.
StateDict mean_replica(const StateDict& stacked, Index saved_ranks, const Communicator& comm);

}  // namespace hearth::detail
