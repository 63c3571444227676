#pragma once

#include <chrono>
#include <exception>

#include "base/timeline.hpp"
#include "comm/buffers.hpp"
#include "comm/group.hpp"

namespace hearth::detail {

using Clock = std::chrono::steady_clock;

/// A collective, send or receive in flight. Its Request and the progress engine share it.
class Operation {
 public:
  explicit Operation(std::shared_ptr<Group> group) : group(std::move(group)) {}
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  virtual std::string describe() const = 0;

  /// Ends the part that the caller waits for. The task then awaits what this returns.
  Task complete() {
    Task rest = error ? Task() : buffers.release();
    if (started != 0) add_to_timeline();
    done.store(true, std::memory_order_release);
    return rest;
  }

  std::shared_ptr<Group> group;
  Buffers buffers;
  /// An exception that leaves it ends the job, since other ranks would wait for ever.
  Task task;
  /// What `wait` throws, when the ranks are still in step.
  std::exception_ptr error;
  /// Runs on the waiting thread, after the results are in place.
  std::function<void()> epilogue;

  /// The other rank of a send or receive, in `group`. Collectives have none.
  std::optional<int> peer;
  /// A collective's place in its group's order, from 1.
  std::uint64_t number = 0;
  /// Whether nothing shows yet that the other ranks have made their calls.
  std::atomic<bool> unanswered = true;
  bool on_device = false;
  /// Whether the progress thread has seen it before.
  bool overdue = false;
  int exceptions_at_start = std::uncaught_exceptions();
  std::atomic<bool> abandoned = false;
  std::atomic<bool> done = false;
  /// For the timeline: when it was launched, and when the last rank joined it; or 0.
  timeline::Time started = 0;
  timeline::Time joined = 0;

 private:
  void add_to_timeline() const;
};

}  // namespace hearth::detail
