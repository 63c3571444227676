#pragma once

#include <span>
#include <string>

#include "backend/cuda/compiler/disk_cache.hpp"

namespace hearth::detail::cuda {

struct EmbeddedHeader {
  const char* name;
  const char* text;
};

/// What kernel sources may include.
std::span<const EmbeddedHeader> embedded_headers();

struct KernelSource {
  std::string entry;  ///< The name of its `__global__` function.
  std::string text;
  /// Whether a product and a sum may be rounded once, as a fused multiply-add.
  bool contract = true;
};

/// Compiles for a compute capability, such as 90. The result is machine code, or PTX for a GPU
/// that NVRTC does not know yet. A failure is a DeviceError that holds the compiler's log.
std::string compile(const KernelSource& source, int architecture);

/// The same, through the cache in `folder`, which may be empty, unwritable or damaged.
std::string compile_cached(const KernelSource& source, int architecture, const std::string& folder);

}  // namespace hearth::detail::cuda
