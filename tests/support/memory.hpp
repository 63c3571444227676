#pragma once

#include <algorithm>
#include <fstream>
#include <hearth/core/communicator.hpp>
#include <string>

namespace hearth::test {

/// Whether every rank can have this many more bytes. For suites named Large*. Collective.
inline bool all_have_memory(Index bytes) {
  const Communicator comm;
  empty_cache(cpu);
  comm.barrier();
  Index available = 0;
  std::ifstream info("/proc/meminfo");
  for (std::string word; info >> word;) {
    if (word == "MemAvailable:" && info >> available) available *= 1024;
  }
  if (Index limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) {
    available = std::min(available, limit);
  }
  bool enough = available / comm.local_size() >= bytes;
  comm.allreduce(Tensor::from_memory(&enough, {}, bool_), Reduce::And);
  return enough;
}

/// Watches the memory of this rank's tensors from now on. Only one can watch a device at a time.
class PeakMemory {
 public:
  explicit PeakMemory(Device device = get_device())
      : device_(device), before_(memory_stats(device).allocated) {
    reset_peak_memory(device);
  }

  /// The most bytes that have been held beyond those at the start.
  std::size_t growth() const { return memory_stats(device_).peak - before_; }

 private:
  Device device_;
  std::size_t before_;
};

}  // namespace hearth::test
