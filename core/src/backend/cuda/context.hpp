#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "backend/caching_allocator.hpp"
#include "backend/cuda/driver.hpp"
#include "backend/cuda/kernel_clock.hpp"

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

  KernelClock& clock() { return clock_; }

  bool is_device(const void* pointer) const;
  bool is_device_or_staging(const void* pointer) const;

  /// Freeing waits for the whole GPU, which would spoil a recording.
  void put_off_frees(bool put_off);

 private:
  int attribute(CUdevice_attribute which) const;
  MemorySource device_source(int index);
  MemorySource staging_source();
  void release(const std::function<CUresult()>& free) noexcept;

  CUdevice device_;
  CUcontext handle_;
  int architecture_;
  int multiprocessors_;
  mutable std::mutex mutex_;
  std::map<CUdeviceptr, std::size_t> staging_blocks_;
  std::mutex free_mutex_;
  bool puts_off_frees_ = false;
  std::vector<std::function<CUresult()>> frees_;
  CachingAllocator memory_;
  CachingAllocator staging_memory_;
  KernelClock clock_;
};

int device_count();

}  // namespace hearth::detail::cuda
