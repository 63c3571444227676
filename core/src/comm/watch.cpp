#include "comm/watch.hpp"

#include <cerrno>
#include <csignal>

#include "base/check.hpp"
#include "comm/progress.hpp"

namespace hearth::detail {
namespace {

using namespace std::chrono_literals;
using Kind = Notice::Kind;
using notices::another_reports;

/// Whether the sender of `notice` had not made the call that `operation` waits for.
bool has_missed(const Notice& notice, const Operation& operation) {
  if (!operation.unanswered) return false;
  // A message that was sent before the notice could still arrive just after it.
  if (operation.peer) return Clock::now() - notice.arrival > 1s;
  return operation.group->id != 0 && notice.entered(*operation.group) < operation.number;
}

std::span<const int> needed_ranks(const Operation& operation) {
  const std::span<const int> members = operation.group->world_ranks;
  return operation.peer ? members.subspan(*operation.peer, 1) : members;
}

void report_departure(const std::string& call, int rank, const Notice& notice) {
  if (another_reports()) return;
  fail_job(fmt::format("CommError: {}: waits for rank {}, which {}", call, rank, notice.text),
           "departure");
}

/// Whether the sender of `notice` waits in a collective that this rank has yet to enter.
bool waits_for_this_rank(const Notice& notice) {
  const std::vector<Tally> own = Group::tallies();
  return std::any_of(own.begin(), own.end(), [&](const Tally& tally) {
    return tally.group == notice.waits_in.group && tally.collectives < notice.waits_in.collectives;
  });
}

}  // namespace

void check_peers_remain(const Operation& operation) {
  if (operation.done || (operation.peer && operation.abandoned)) return;
  for (const int rank : needed_ranks(operation)) {
    const auto notice = notices::from(rank);
    if (notice->is_farewell() && has_missed(*notice, operation)) {
      report_departure(operation.describe(), rank, *notice);
    }
  }
}

void check_ranks_remain(const char* op, const std::vector<int>& ranks) {
  for (const int rank : ranks) {
    const auto notice = notices::from(rank);
    if (notice->is_farewell()) report_departure(op, rank, *notice);
  }
}

std::vector<Neighbour>& neighbours() {
  static auto* instance = new std::vector<Neighbour>;  // Needed while the program exits.
  return *instance;
}

void check_neighbours_live() {
  for (const auto [rank, process] : neighbours()) {
    if (kill(process, 0) == 0 || errno != ESRCH) continue;
    notices::receive();
    if (notices::from(rank)->is_farewell() || another_reports()) continue;
    fail_job(fmt::format("CommError: rank {} has ended without a word: it crashed, was killed (as "
                         "for lack of memory) or called _exit",
                         rank),
             "death");
  }
}

constinit std::atomic<bool> outlives_sigterm = false;

void WaitWatch::check(Clock::duration stall, bool only_caller) {
  if (Clock::now() - last_check_ < 100ms) return;
  last_check_ = Clock::now();
  const bool may_deadlock = only_caller && operation_.unanswered && stall >= 2s;
  if (nears_a_limit(stall)) {
    announce(Audience::world, only_caller);
    long_wait_.check(stall, [&] { return missing_ranks(); });
  } else if (may_deadlock && !operation_.peer) {
    announce(Audience::group, only_caller);
  }
  if (may_deadlock) check_for_deadlock();
  if (outlives_sigterm && stall >= 1s && progress::has_thread()) check_ranks_answer();
}

void WaitWatch::check_ranks_answer() {
  if (Clock::now() - last_ping_ < 3s) return;
  notices::receive();
  for (const int rank : pinged_) {
    if (rank == Group::world()->rank || notices::last_heard(rank) > last_ping_) continue;
    if (notices::from(rank)->is_farewell() || another_reports()) continue;
    fail_job(fmt::format("CommError: {}: after SIGTERM, rank {} does not answer; it has probably "
                         "crashed or been killed",
                         operation_.describe(), rank),
             "death");
  }
  const std::span<const int> needed = needed_ranks(operation_);
  pinged_ = operation_.unanswered ? missing_ranks() : std::vector(needed.begin(), needed.end());
  last_ping_ = Clock::now();
  notices::send({.kind = Kind::ping}, pinged_);
}

void WaitWatch::finish() const {
  if (told_ != Audience::nobody) tell({});
}

void WaitWatch::tell(Notice notice) const {
  told_ == Audience::world ? notices::send_to_all(std::move(notice))
                           : notices::send(std::move(notice), operation_.group->world_ranks);
}

void WaitWatch::announce(Audience audience, bool only_caller) {
  if (told_ >= audience) return;
  told_ = audience;
  const std::uint64_t group = operation_.group->id;
  const bool is_bound = only_caller && !operation_.peer && group != 0;
  tell({.kind = Kind::stalled,
        .text = operation_.describe(),
        .waits_in = is_bound ? Tally{group, operation_.number} : Tally()});
}

std::vector<int> WaitWatch::missing_ranks() const {
  std::vector<int> missing;
  if (!operation_.unanswered) return missing;
  for (const int rank : needed_ranks(operation_)) {
    if (operation_.peer || notices::from(rank)->entered(*operation_.group) < operation_.number) {
      missing.push_back(rank);
    }
  }
  return missing;
}

void WaitWatch::check_for_deadlock() const {
  for (const int rank : needed_ranks(operation_)) {
    const auto notice = notices::from(rank);
    if (notice->kind != Kind::stalled || !has_missed(*notice, operation_)) continue;
    if (!waits_for_this_rank(*notice) || another_reports()) continue;
    fail_job(fmt::format("CommError: deadlock: this rank waits in {} for rank {}, which waits for "
                         "it in {}{}; all ranks must make the same calls in the same order",
                         operation_.describe(), rank, notice->text,
                         operation_.peer ? "" : " on another communicator"),
             "deadlock");
  }
}

}  // namespace hearth::detail
