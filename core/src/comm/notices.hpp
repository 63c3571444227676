#pragma once

// What ranks tell each other outside the program's own communication: that they leave, fail, or
// have waited long. All ranks here are those of the world. Thread-safe.

#include <string>

#include "comm/operation.hpp"

namespace hearth::detail {

struct Notice {
  /// Those after `stalled` are a rank's last word.
  enum class Kind : std::uint8_t {
    ping,  ///< Asks for a pong. Neither counts as a rank's last notice.
    pong,
    none,
    stalled,   ///< It has waited long; in the collective `waits_in`, if that is set.
    finished,  ///< Its Environment ended in the ordinary way.
    exited,    ///< It called `exit`.
    unwound,   ///< An exception destroyed its Environment.
    failed,    ///< It is about to end the job.
  };

  Kind kind = Kind::none;
  /// The call that it waits in, how it left, or its error.
  std::string text = {};
  Tally waits_in = {};
  std::vector<Tally> tallies = {};
  Clock::time_point arrival = {};

  bool is_farewell() const { return kind > Kind::stalled; }
  /// How many collectives it had entered in the group; 0 for one that it has forgotten.
  std::uint64_t entered(const Group& group) const;
};

namespace notices {

/// Takes over `comm`, a duplicate of the world.
void open(MPI_Comm comm);
/// For when every rank's farewell is in.
void close();

void send(Notice notice, const std::vector<int>& ranks);
void send_to_all(Notice notice);
/// Tells all ranks, this one too. Only the first farewell counts.
void say_farewell(Notice::Kind kind, const std::string& text);
void receive();

/// The last notice from `rank`, which is never null.
std::shared_ptr<const Notice> from(int rank);
/// When anything last came from `rank`.
Clock::time_point last_heard(int rank);
/// How many ranks' last notice is of this kind.
int count(Notice::Kind kind);
bool all_left();
/// Whether a rank is failing. It ends the job itself, and knows the cause.
bool another_reports();
/// Receives until all have left, or the time is over.
void await_farewells(Clock::duration patience);

}  // namespace notices

/// Writes "hearth: rank 1: text" to standard error, as one piece.
void print_failure(const std::string& text);

/// Tells all ranks of a failure and prints it. Of the ranks that fail with the same `topic` at
/// about the same time, only the lowest prints. Returns whether all ranks failed.
bool report_failure(const std::string& text, const std::string& topic);

/// Kills all ranks.
[[noreturn]] void abort_job(int status = 1);

/// Reports, then aborts. The topic is the text unless given.
[[noreturn]] void fail_job(const std::string& text, const std::string& topic = {});

}  // namespace hearth::detail
