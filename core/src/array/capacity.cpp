#include "array/capacity.hpp"

#include <algorithm>

#include "array/access.hpp"
#include "array/index_origin.hpp"
#include "base/check.hpp"
#include "comm/node_memory.hpp"

namespace hearth::detail {
namespace {

constexpr double gibibyte = 0x1p30;

/// More than any GPU has.
constexpr double gpu_bytes = 1024 * gibibyte;

}  // namespace

void check_capacity(const char* op, const Partition& partition, DType dtype, Device device,
                    const Communicator& comm) {
  if (surely_fits(partition.shape())) return;
  const bool on_host = device.is_cpu();
  // In floating point, since the replicas of a node can add up to more than 2^63 bytes.
  std::vector<double> needs(comm.size());
  const auto holder = [&](int rank) { return on_host ? comm.node_of(rank) : rank; };
  for (int rank = 0; rank < comm.size(); ++rank) {
    needs[holder(rank)] +=
        static_cast<double>(product(partition.local_shape(rank))) * itemsize(dtype);
  }
  for (int rank = 0; rank < comm.size(); ++rank) {
    const double need = needs[holder(rank)];
    const double capacity = on_host ? node_bytes_of(comm, rank) : gpu_bytes;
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
