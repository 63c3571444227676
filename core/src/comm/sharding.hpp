#pragma once

// Collectives on flat, contiguous tensors that are cut into shards, for ZeRO. They allocate
// nothing, and data enters or leaves each node once.

#include <hearth/core/communicator.hpp>

namespace hearth::detail {

/// Fills `out` with this rank's `counts` elements of the sum over ranks of `weight * x`, as
/// `weighted_sum` makes it. `out` may be that part of `x`.
Request iweighted_scatter(const Communicator& comm, const Tensor& x, double weight,
                          const Counts& counts, const Tensor& out);

/// Fills `whole` with each rank's `own`, which may be its part of `whole`. Ranks that name
/// different subjects get a CommError.
Request iallgather_into(const Communicator& comm, const Tensor& own, const Tensor& whole,
                        const Counts& counts, const std::string& subject);

/// A barrier, with the same check.
void meet_about(const Communicator& comm, const std::string& subject);

}  // namespace hearth::detail
