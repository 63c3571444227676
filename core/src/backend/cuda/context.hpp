#pragma once

#include <map>
#include <mutex>

#include "backend/caching_allocator.hpp"
#include "backend/cuda/driver.hpp"

namespace hearth::detail::cuda {

/// One GPU and its memory. It uses the primary context, as the CUDA runtime and its users do.
/// Thread-safe.
class Context {
 public:
  explicit Context(int index);

  [[nodiscard]] CurrentContext select() const { return CurrentContext(handle_); }

  /// The compute capability, such as 90.
  int architecture() const { return architecture_; }
  int multiprocessors() const { return multiprocessors_; }
  std::string bus_address() const;

  CachingAllocator& memory() { return memory_; }
  /// Pinned, and mapped into the GPU's address space.
  CachingAllocator& staging_memory() { return staging_memory_; }

  bool is_device_or_staging(const void* pointer) const;

 private:
  int attribute(CUdevice_attribute which) const;
  MemorySource device_source(int index);
  MemorySource staging_source();
  template <class Free>
  void release(Free free) const noexcept;

  CUdevice device_;
  CUcontext handle_;
  int architecture_;
  int multiprocessors_;
  mutable std::mutex mutex_;
  std::map<CUdeviceptr, std::size_t> staging_blocks_;
  CachingAllocator memory_;
  CachingAllocator staging_memory_;
};

int device_count();

}  // namespace hearth::detail::cuda
