#pragma once

#include <cstddef>
#include <functional>
#include <hearth/core/device.hpp>
#include <memory>
#include <string>

namespace hearth::detail {

/// Where an allocator gets its memory.
struct MemorySource {
  std::string name;  ///< For the out-of-memory message.
  /// Aligned to 64 bytes or more, or null when there is none left.
  std::function<void*(std::size_t bytes)> acquire;
  std::function<void(void* data, std::size_t bytes)> release;
  std::size_t cache_limit;
};

/// Keeps freed blocks by size class, since fresh memory costs more than most kernels do. Past its
/// limit it drops the classes unused for longest. Thread-safe.
class CachingAllocator {
 public:
  explicit CachingAllocator(MemorySource source);
  ~CachingAllocator();

  /// Null for 0 bytes. Empties the cache before it gives up with a DeviceError.
  void* allocate(std::size_t bytes);
  /// `bytes` is the size that was asked for.
  void deallocate(void* data, std::size_t bytes) noexcept;

  void empty_cache();
  MemoryStats stats() const;
  void reset_peak();

  class Pool;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Keeps blocks for recorded kernels, which go on using them. A block that was allocated in the
/// pool is handed out again only in it, and counts as allocated, until the pool's end.
class CachingAllocator::Pool {
 public:
  explicit Pool(CachingAllocator& allocator) : allocator_(allocator) {}
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Whether the calling thread allocates in this pool. One pool of an allocator can be in use.
  void set_in_use(bool in_use);
  bool holds(void* data) const;

 private:
  CachingAllocator& allocator_;
};

/// A block that goes back to its allocator at the end of its life.
class Buffer {
 public:
  Buffer() = default;
  Buffer(CachingAllocator& allocator, std::size_t bytes)
      : block_(allocator.allocate(bytes), {&allocator, bytes}) {}

  template <class T = void>
  T* data() const {
    return static_cast<T*>(block_.get());
  }

 private:
  struct Return {
    CachingAllocator* allocator;
    std::size_t bytes;
    void operator()(void* data) const noexcept { allocator->deallocate(data, bytes); }
  };
  std::unique_ptr<void, Return> block_;
};

}  // namespace hearth::detail
