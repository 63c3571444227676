#pragma once

#include <vector>

#include "cases.hpp"

namespace bench {

/// What each rank did in one run, and the time of the slowest.
struct Measurement {
  double seconds = 0;
  std::vector<double> bytes;
  std::vector<double> internode_bytes;
  std::vector<double> messages;
  std::vector<double> wait_seconds;
  /// The most that tensors held on the default device, the case's data included.
  std::vector<double> peak_bytes;
  /// The most host memory of the process, with MPI's buffers and cached blocks.
  std::vector<double> resident_bytes;
  /// Of all ranks together.
  double samples = 0;
  double bytes_touched = 0;
  bool is_right = false;
};

/// Warms up, takes the median of `repeats` timings, and checks the result. With 0 repeats there is
/// one short timing, which serves for the counts. Collective.
Measurement measure(const Workload& workload, const hearth::Communicator& comm, int repeats);

}  // namespace bench
