#pragma once

// Ends the job when an operation can never finish. A slow rank is no error, unless the user has set
// a timeout.

#include <sys/types.h>

#include "comm/long_waits.hpp"
#include "comm/notices.hpp"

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

/// Set while this process outlives a SIGTERM, which may have been the launcher's way of ending a
/// job that has lost a rank. A signal handler may set it.
extern constinit std::atomic<bool> outlives_sigterm;

/// Follows one wait. It finds two ranks that each wait for a call that the other has yet to make:
/// in collectives of two communicators, or in a collective and a send or receive. It also applies
/// the user's limits on waiting.
class WaitWatch {
 public:
  /// This thread does nothing but wait for `operation`.
  explicit WaitWatch(const Operation& operation) : operation_(operation) {}

  /// Unless it is the `only_caller`, another thread could still make the call that others wait for.
  void check(Clock::duration stall, bool only_caller);
  /// Tells those who have heard of the wait that it is over.
  void finish() const;

 private:
  enum class Audience : std::uint8_t { nobody, group, world };

  void announce(Audience audience, bool only_caller);
  void tell(Notice notice) const;
  std::vector<int> missing_ranks() const;
  void check_for_deadlock() const;
  void check_ranks_answer();

  const Operation& operation_;
  Audience told_ = Audience::nobody;
  LongWait long_wait_;
  std::vector<int> pinged_;
  Clock::time_point last_ping_;
  Clock::time_point last_check_;
};

}  // namespace hearth::detail
