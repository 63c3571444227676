#pragma once

// Drives the operations in flight. Whoever waits for one advances all, so ranks may wait in any
// order; a thread does the same while the program computes.

#include "comm/operation.hpp"

namespace hearth::detail::progress {

/// Names the calling thread, and leaves signals to the program's own.
void become_background_thread(const char* name);

/// Without `background`, operations advance only inside Hearth's communication calls.
void start(bool background);
bool has_thread();
/// From here on, operations advance as they do without `background`.
void end_thread();
/// Finishes the collectives that all ranks have joined, gives other operations a moment, and drops
/// the rest. Returns whether MPI can be shut down, which it cannot with a collective unfinished.
bool stop();

/// Marks the operations that this thread starts as about to be waited for, which spares them the
/// progress thread's wake-up.
class Blocking {
 public:
  Blocking() { ++depth; }
  Blocking(const Blocking&) = delete;
  Blocking& operator=(const Blocking&) = delete;
  ~Blocking() { --depth; }
  static bool active() { return depth > 0; }

 private:
  static inline thread_local int depth = 0;
};

/// Numbers a collective, and takes the first step.
Request launch(std::shared_ptr<Operation> operation);

/// Advances every operation once, unless another thread is doing so.
Step poll();

void wait(const Operation& operation);
/// Waits until the group's collectives so far are done.
void drain(const Group& group);

}  // namespace hearth::detail::progress
