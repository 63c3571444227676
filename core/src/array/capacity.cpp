#include "array/capacity.hpp"

#include <sys/sysinfo.h>

#include <algorithm>

#include "array/access.hpp"
#include "array/index_origin.hpp"
#include "base/check.hpp"
#include "base/settings.hpp"

namespace hearth::detail {
namespace {

constexpr double gibibyte = 0x1p30;

/// More than any GPU has.
constexpr double gpu_bytes = 1024 * gibibyte;

}  // namespace

double node_bytes() {
  if (const auto megabytes = integer_setting("HEARTH_NODE_MEMORY_MB", 1)) {
    return static_cast<double>(*megabytes) * 0x1p20;
  }
  static const double installed = [] {
    struct sysinfo info {};
    sysinfo(&info);
    return static_cast<double>(info.totalram + info.totalswap) * info.mem_unit;
  }();
  return installed;
}

void check_capacity(const char* op, const Partition& partition, DType dtype, Device device,
                    const Communicator& comm) {
  if (surely_fits(partition.shape())) return;
  const bool on_host = device.is_cpu();
  const double capacity = on_host ? node_bytes() : gpu_bytes;
  // In floating point, since the replicas of a node can add up to more than 2^63 bytes.
  std::vector<double> needs(comm.size());
  const auto holder = [&](int rank) { return on_host ? comm.node_of(rank) : rank; };
  for (int rank = 0; rank < comm.size(); ++rank) {
    needs[holder(rank)] +=
        static_cast<double>(product(partition.local_shape(rank))) * itemsize(dtype);
  }
  for (int rank = 0; rank < comm.size(); ++rank) {
    const double need = needs[holder(rank)];
    if (need <= capacity) continue;
    fail<DeviceError>(
        "{}: out of memory for a {} array of shape {}: it needs {:.1f} GiB on the {} of rank {}, "
        "where the limit is {:.1f} GiB",
        op, partition.split() ? "split" : "replicated", partition.shape(), need / gibibyte,
        on_host ? "node" : "GPU", rank, capacity / gibibyte);
  }
}

void check_dense_capacity(const char* op, const DNDarray& x) {
  const auto& origin = ArrayAccess::origin(x);
  if (origin != nullptr && origin->is_broadcast) check_capacity(op, x.partition(), x.dtype(), x);
}

}  // namespace hearth::detail
