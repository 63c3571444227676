#pragma once

// Refusing what can never be allocated. The allocator would do so only on the ranks with large
// shards, or, since Linux promises more memory than it has, on none. These checks go by the
// partition alone, so they send nothing and all ranks throw together.

#include <hearth/core/dndarray.hpp>

#include "base/shapes.hpp"

namespace hearth::detail {

/// Whether an array is small enough to need no check.
inline bool surely_fits(const Shape& shape) { return product(shape) < Index{1} << 20; }

/// Throws a DeviceError if the shards of such an array exceed the memory of a node or of a GPU.
void check_capacity(const char* op, const Partition& partition, DType dtype, Device device,
                    const Communicator& comm);

/// The same on the ranks and the device of `like`.
inline void check_capacity(const char* op, const Partition& partition, DType dtype,
                           const DNDarray& like) {
  if (surely_fits(partition.shape())) return;
  check_capacity(op, partition, dtype, like.device(), like.comm());
}

/// For an operation that makes its operand dense, as a broadcast view may be too large to become.
void check_dense_capacity(const char* op, const DNDarray& x);

}  // namespace hearth::detail
