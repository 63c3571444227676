#pragma once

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

}  // namespace hearth::test
