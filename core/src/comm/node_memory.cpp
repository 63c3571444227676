#include "comm/node_memory.hpp"

#include <sys/sysinfo.h>

#include "base/settings.hpp"
#include "comm/group.hpp"

namespace hearth::detail {

double node_bytes() {
  if (const auto megabytes = integer_setting("HEARTH_NODE_MEMORY_MB", 1)) {
    return static_cast<double>(*megabytes) * 0x1p20;
  }
  struct sysinfo info {};
  sysinfo(&info);
  return static_cast<double>(info.totalram + info.totalswap) * info.mem_unit;
}

std::vector<double>& node_bytes_by_rank() {
  static std::vector<double> bytes;
  return bytes;
}

double node_bytes_of(const Communicator& comm, int rank) {
  return node_bytes_by_rank()[comm.group()->world_ranks[rank]];
}

}  // namespace hearth::detail
