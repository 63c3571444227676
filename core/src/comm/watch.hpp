#pragma once

// Ends the job when an operation can never finish. Only proof counts: a slow rank is no error.

#include <sys/types.h>

#include "comm/operation.hpp"

namespace hearth::detail {

/// Fails if a rank that the operation needs has left without making its call.
void check_peers_remain(const Operation& operation);

/// Fails if any of these ranks of the world has left, for a call that none can finish alone.
void check_ranks_remain(const char* op, const std::vector<int>& ranks);

/// A rank whose process this one can see.
struct Neighbour {
  int world_rank = 0;
  pid_t process = 0;
};

/// Environment sets them, before anything is in flight.
std::vector<Neighbour>& neighbours();

/// Fails if a neighbour has ended without a farewell, which a launcher need not act on.
void check_neighbours_live();

/// Finds two ranks that each wait for a call that the other has yet to make: in collectives of two
/// communicators, or in a collective and a send or receive.
class DeadlockWatch {
 public:
  /// This rank does nothing but wait for `operation`.
  explicit DeadlockWatch(const Operation& operation) : operation_(operation) {}

  void check(Clock::duration stall);

 private:
  const Operation& operation_;
  bool announced_ = false;
  Clock::time_point last_check_;
};

}  // namespace hearth::detail
