#pragma once

// Among many ranks, a short block for each costs more in messages than in bytes. So blocks travel
// in bundles, by way of other ranks, as in Bruck's all-to-all: 1,024 ranks send 22 messages each,
// and not 1,023. Nothing is combined on the way, so a reduction keeps its order and its bits.

#include "comm/mover.hpp"

namespace hearth::detail {

/// Whether blocks of at most `longest` bytes among so many ranks should be relayed.
bool is_worth_relaying(const Mover& mover, Index ranks, Index longest);

/// Sends `outgoing[i]` to the rank `team[i]`, and fills `incoming[i]` from it. All of the team pass
/// the same `longest`. This rank's own entries are passed over.
Task relay(Mover& mover, const std::vector<int>& team, const std::vector<Bytes>& outgoing,
           const std::vector<Bytes>& incoming, Index longest);

}  // namespace hearth::detail
