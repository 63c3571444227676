#include "backend/caching_allocator.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>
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

  /// The free blocks of a pool, by their size.
  using Spares = std::map<std::size_t, std::vector<void*>>;

  void* take(const SizeClass& size) {
    std::vector<void*>& blocks = bins[size.number].blocks;
    void* data = nullptr;
    if (blocks.empty()) {
      data = acquire(size.bytes);
    } else {
      data = blocks.back();
      blocks.pop_back();
      stats.cached -= size.bytes;
    }
    stats.allocated += size.bytes;
    stats.peak = std::max(stats.peak, stats.allocated);
    return data;
  }

  void* take_in_pool(const SizeClass& size) {
    std::vector<void*>& blocks = spares[pool_in_use][size.bytes];
    if (blocks.empty()) return pooled.emplace(take(size), pool_in_use).first->first;
    void* data = blocks.back();
    blocks.pop_back();
    return data;
  }

  void give_back(void* data, const SizeClass& size) {
    stats.allocated -= size.bytes;
    if (size.bytes > source.cache_limit) return source.release(data, size.bytes);
    Bin& bin = bins[size.number];
    bin.blocks.push_back(data);
    bin.bytes = size.bytes;
    bin.last_use = ++clock;
    stats.cached += size.bytes;
    shrink_to(source.cache_limit);
  }

  MemorySource source;
  std::mutex mutex;
  std::array<Bin, 64 << steps_log2> bins;
  std::uint64_t clock = 0;
  MemoryStats stats;
  std::unordered_map<void*, const Pool*> pooled;
  std::map<const Pool*, Spares> spares;
  const Pool* pool_in_use = nullptr;
  std::thread::id pool_user;
};

CachingAllocator::CachingAllocator(MemorySource source) : state_(std::make_unique<State>()) {
  state_->source = std::move(source);
}

CachingAllocator::~CachingAllocator() { state_->shrink_to(0); }

void* CachingAllocator::allocate(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const SizeClass size = size_class(bytes);
  const std::lock_guard lock(state_->mutex);
  const bool in_pool =
      state_->pool_in_use != nullptr && state_->pool_user == std::this_thread::get_id();
  return in_pool ? state_->take_in_pool(size) : state_->take(size);
}

void CachingAllocator::deallocate(void* data, std::size_t bytes) noexcept {
  if (data == nullptr) return;
  const SizeClass size = size_class(bytes);
  const std::lock_guard lock(state_->mutex);
  const auto owner = state_->pooled.find(data);
  if (owner == state_->pooled.end()) return state_->give_back(data, size);
  state_->spares[owner->second][size.bytes].push_back(data);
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

CachingAllocator::Pool::~Pool() {
  State& state = *allocator_.state_;
  const std::lock_guard lock(state.mutex);
  if (state.pool_in_use == this) state.pool_in_use = nullptr;
  std::erase_if(state.pooled, [this](const auto& entry) { return entry.second == this; });
  for (const auto& [bytes, blocks] : state.spares[this]) {
    for (void* data : blocks) state.give_back(data, size_class(bytes));
  }
  state.spares.erase(this);
}

void CachingAllocator::Pool::set_in_use(bool in_use) {
  State& state = *allocator_.state_;
  const std::lock_guard lock(state.mutex);
  state.pool_in_use = in_use ? this : nullptr;
  state.pool_user = std::this_thread::get_id();
}

bool CachingAllocator::Pool::holds(void* data) const {
  State& state = *allocator_.state_;
  const std::lock_guard lock(state.mutex);
  const auto owner = state.pooled.find(data);
  return owner != state.pooled.end() && owner->second == this;
}

}  // namespace hearth::detail
