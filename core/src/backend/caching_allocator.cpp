#include "backend/caching_allocator.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <vector>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

// Eight sizes to each power of two, so a block wastes at most an eighth.
constexpr int steps_log2 = 3;
constexpr std::size_t smallest_block = 256;

struct SizeClass {
  int number;
  std::size_t bytes;
};

SizeClass size_class(std::size_t bytes) {
  const std::size_t last = std::max(bytes, smallest_block) - 1;
  const int shift = static_cast<int>(std::bit_width(last)) - 1 - steps_log2;
  const std::size_t steps = last >> shift;
  return {(shift << steps_log2) + static_cast<int>(steps % (1U << steps_log2)), (steps + 1)
                                                                                    << shift};
}

}  // namespace

struct CachingAllocator::State {
  struct Bin {
    std::vector<void*> blocks;
    std::size_t bytes = 0;
    std::uint64_t last_use = 0;
  };

  void shrink_to(std::size_t limit) {
    while (stats.cached > limit) {
      Bin& bin = *std::min_element(bins.begin(), bins.end(), [](const Bin& a, const Bin& b) {
        return std::pair(a.blocks.empty(), a.last_use) < std::pair(b.blocks.empty(), b.last_use);
      });
      for (; !bin.blocks.empty() && stats.cached > limit; bin.blocks.pop_back()) {
        source.release(bin.blocks.back(), bin.bytes);
        stats.cached -= bin.bytes;
      }
    }
  }

  void* acquire(std::size_t bytes) {
    if (void* data = source.acquire(bytes)) return data;
    shrink_to(0);
    if (void* data = source.acquire(bytes)) return data;
    fail<DeviceError>("out of memory on {}: {:.1f} MiB were asked for, with {:.1f} MiB in use",
                      source.name, static_cast<double>(bytes) / 0x1p20,
                      static_cast<double>(stats.allocated) / 0x1p20);
  }

  MemorySource source;
  std::mutex mutex;
  std::array<Bin, 64 << steps_log2> bins;
  std::uint64_t clock = 0;
  MemoryStats stats;
};

CachingAllocator::CachingAllocator(MemorySource source) : state_(std::make_unique<State>()) {
  state_->source = std::move(source);
}

CachingAllocator::~CachingAllocator() { state_->shrink_to(0); }

void* CachingAllocator::allocate(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const SizeClass size = size_class(bytes);
  const std::lock_guard lock(state_->mutex);
  MemoryStats& stats = state_->stats;
  std::vector<void*>& blocks = state_->bins[size.number].blocks;
  void* data = nullptr;
  if (blocks.empty()) {
    data = state_->acquire(size.bytes);
  } else {
    data = blocks.back();
    blocks.pop_back();
    stats.cached -= size.bytes;
  }
  stats.allocated += size.bytes;
  stats.peak = std::max(stats.peak, stats.allocated);
  return data;
}

void CachingAllocator::deallocate(void* data, std::size_t bytes) noexcept {
  if (data == nullptr) return;
  const SizeClass size = size_class(bytes);
  const std::lock_guard lock(state_->mutex);
  state_->stats.allocated -= size.bytes;
  if (size.bytes > state_->source.cache_limit) return state_->source.release(data, size.bytes);
  State::Bin& bin = state_->bins[size.number];
  bin.blocks.push_back(data);
  bin.bytes = size.bytes;
  bin.last_use = ++state_->clock;
  state_->stats.cached += size.bytes;
  state_->shrink_to(state_->source.cache_limit);
}

void CachingAllocator::empty_cache() {
  const std::lock_guard lock(state_->mutex);
  state_->shrink_to(0);
}

MemoryStats CachingAllocator::stats() const {
  const std::lock_guard lock(state_->mutex);
  return state_->stats;
}

void CachingAllocator::reset_peak() {
  const std::lock_guard lock(state_->mutex);
  state_->stats.peak = state_->stats.allocated;
}

}  // namespace hearth::detail
