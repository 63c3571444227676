#include "backend/caching_allocator.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "backend/slab.hpp"
#include "base/check.hpp"

namespace hearth::detail {
namespace {

// Each power of two has 32 sizes for large blocks, and every fourth of them for small ones.
constexpr int steps_log2 = 5;
constexpr int coarse_step = 4;
constexpr std::size_t smallest_block = 256;
constexpr std::size_t largest_small_block = std::size_t{1} << 20;

bool is_large(std::size_t bytes) { return bytes > largest_small_block; }

struct SizeClass {
  int number;
  std::size_t bytes;
};

SizeClass size_class(std::size_t bytes) {
  const std::size_t last = std::max(bytes, smallest_block) - 1;
  const int shift = static_cast<int>(std::bit_width(last)) - 1 - steps_log2;
  const std::size_t steps = (last >> shift) | (is_large(bytes) ? 0 : coarse_step - 1);
  const int number = (shift << steps_log2) + static_cast<int>(steps % (1U << steps_log2));
  return {number, (steps + 1) << shift};
}

std::size_t length_in_slab(std::size_t bytes) {
  return (bytes + smallest_block - 1) / smallest_block * smallest_block;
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

  /// A large block may be a little larger than `size`, so that sizes which vary still find one.
  void* take(SizeClass size) {
    const int choices = is_large(size.bytes) ? coarse_step : 1;
    const auto first = bins.begin() + size.number;
    const auto bin =
        std::find_if(first, first + choices, [](const Bin& b) { return !b.blocks.empty(); });
    void* data = nullptr;
    if (bin == first + choices) {
      data = acquire(size.bytes);
    } else {
      size.bytes = bin->bytes;
      data = bin->blocks.back();
      if (bin != first) oversized.emplace(data, size.bytes);
      bin->blocks.pop_back();
      stats.cached -= size.bytes;
    }
    stats.allocated += size.bytes;
    stats.peak = std::max(stats.peak, stats.allocated);
    return data;
  }

  struct PooledSlab {
    SlabSpace slab;
    const Pool* pool;   ///< Null once that has ended.
    bool is_for_large;  ///< Small pieces among large ones would keep their gaps from merging.
  };
  using Slabs = std::map<std::byte*, PooledSlab>;

  /// Slabs grow with the pool, so that the many small activations of a network's late layers leave
  /// room for the large gradients of its early ones.
  void* take_in_pool(std::size_t bytes) {
    const std::size_t length = length_in_slab(bytes);
    std::size_t pool_bytes = 0;
    auto best = slabs.end();
    SlabSpace::Gap gap{};
    for (auto entry = slabs.begin(); entry != slabs.end(); ++entry) {
      const auto& [slab, pool, is_for_large] = entry->second;
      if (pool != pool_in_use || is_for_large != is_large(bytes)) continue;
      pool_bytes += slab.bytes();
      const auto found = slab.tightest_gap(length);
      if (!found || (best != slabs.end() && gap.length <= found->length)) continue;
      best = entry;
      gap = *found;
    }
    if (best == slabs.end()) {
      const SizeClass size = size_class(std::max({length, largest_small_block, pool_bytes / 16}));
      auto* start = static_cast<std::byte*>(take(size));
      best = slabs.emplace(start, PooledSlab{SlabSpace(size.bytes), pool_in_use, is_large(bytes)})
                 .first;
      gap = {0, size.bytes};
    }
    best->second.slab.occupy(gap, length);
    return best->first + gap.offset;
  }

  Slabs::iterator slab_of(void* data) {
    auto* place = static_cast<std::byte*>(data);
    auto entry = slabs.upper_bound(place);
    if (entry == slabs.begin()) return slabs.end();
    --entry;
    return place < entry->first + entry->second.slab.bytes() ? entry : slabs.end();
  }

  /// Returns the next one.
  Slabs::iterator drop_if_spent(Slabs::iterator entry) {
    const PooledSlab& pooled = entry->second;
    if (pooled.pool != nullptr || !pooled.slab.is_unused()) return std::next(entry);
    give_back(entry->first, pooled.slab.bytes());
    return slabs.erase(entry);
  }

  void give_back(void* data, std::size_t bytes) {
    if (is_large(bytes)) {
      if (const auto entry = oversized.extract(data)) bytes = entry.mapped();
    }
    const SizeClass size = size_class(bytes);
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
  std::unordered_map<void*, std::size_t> oversized;  ///< Blocks in use for a smaller class.
  Slabs slabs;
  const Pool* pool_in_use = nullptr;
  std::thread::id pool_user;
};

CachingAllocator::CachingAllocator(MemorySource source) : state_(std::make_unique<State>()) {
  state_->source = std::move(source);
}

CachingAllocator::~CachingAllocator() { state_->shrink_to(0); }

void* CachingAllocator::allocate(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const std::lock_guard lock(state_->mutex);
  const bool in_pool =
      state_->pool_in_use != nullptr && state_->pool_user == std::this_thread::get_id();
  return in_pool ? state_->take_in_pool(bytes) : state_->take(size_class(bytes));
}

void CachingAllocator::deallocate(void* data, std::size_t bytes) noexcept {
  if (data == nullptr) return;
  const std::lock_guard lock(state_->mutex);
  const auto entry = state_->slab_of(data);
  if (entry == state_->slabs.end()) return state_->give_back(data, bytes);
  entry->second.slab.vacate(static_cast<std::byte*>(data) - entry->first, length_in_slab(bytes));
  state_->drop_if_spent(entry);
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
  for (auto entry = state.slabs.begin(); entry != state.slabs.end();
       entry = state.drop_if_spent(entry)) {
    if (entry->second.pool == this) entry->second.pool = nullptr;
  }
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
  const auto entry = state.slab_of(data);
  return entry != state.slabs.end() && entry->second.pool == this;
}

}  // namespace hearth::detail
