#pragma once

#include <hearth/core/communicator.hpp>

namespace hearth {

/// Turns SIGTERM and SIGUSR1, which schedulers send before they end a job, into a stop that all
/// ranks make at the same step. While one lives, these signals do not end the process.
///
///     StopSignal stop;
///     // After each step: if (stop.agreed()) return checkpoint.save();
class StopSignal {
 public:
  /// Collective.
  explicit StopSignal(const Communicator& comm = {});
  /// The last one to go puts the previous handlers back.
  ~StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;

  /// Acts as a signal to this rank would: for a deadline of the program's own.
  void request() { requested_ = true; }
  /// Whether this rank has had a signal or a request. Not collective.
  bool requested() const;

  /// The same on all ranks: whether any had been asked to stop by the call before this one. The
  /// answer travels between the two calls, so a step does not wait for it. Collective.
  bool agreed();

 private:
  Communicator comm_;
  unsigned signals_at_start_;
  bool requested_ = false;
  bool agreed_ = false;
  Pending<Tensor> vote_;
};

}  // namespace hearth
