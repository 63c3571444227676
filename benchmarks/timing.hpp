#pragma once

#include <chrono>
#include <functional>
#include <hearth/core/communicator.hpp>

namespace bench {

inline double over_ranks(const hearth::Communicator& comm, double own, hearth::Reduce op) {
  comm.allreduce(hearth::Tensor::from_memory(&own, {}, hearth::float64), op);
  return own;
}

struct Timing {
  double seconds;                      ///< The slowest rank's.
  hearth::CommunicationStats traffic;  ///< This rank's.
};

/// Starts `work` on all ranks at once, and waits for the device. Collective.
inline Timing time_together(const hearth::Communicator& comm, const std::function<void()>& work) {
  hearth::synchronize();
  comm.barrier();
  const hearth::CommunicationStats before = hearth::communication_stats();
  const auto start = std::chrono::steady_clock::now();
  work();
  hearth::synchronize();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const hearth::CommunicationStats traffic = hearth::communication_stats() - before;
  return {over_ranks(comm, elapsed.count(), hearth::Reduce::Max), traffic};
}

}  // namespace bench
