#pragma once

// The process's random streams. They work without an Environment, as those of rank 0.

#include <hearth/core/communicator.hpp>
#include <hearth/core/elementwise.hpp>

namespace hearth::detail {

/// A run of a stream: element i uses the position `first + i` under `key`.
struct Draw {
  std::uint64_t key;
  Index first;
};

/// The next `count` positions of the stream that ranks with one seed share. Not collective.
Draw reserve_shared(Index count);
/// The same run on all ranks of `comm`, even if their streams have drifted apart. Collective.
Draw reserve_shared(Index count, const Communicator& comm);
/// The next `count` positions of the stream of this seed and world rank.
Draw reserve_local(Index count);

std::uint64_t current_seed();

/// A number in [0, 1) for each int64 position, exact in the floating `dtype`.
Expr uniform(std::uint64_t key, Expr position, DType dtype);

}  // namespace hearth::detail
