// Highway's VQSort does the sorting. It is not stable, so where the order is wanted, each key is
// joined with its position.

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

/// Simple operations that sorting takes for each key.
constexpr Index key_cost = 16;

template <class T>
void sort_alone(T* items, Index count) {
  constexpr Index too_few_for_vectors = 6;
  if (count <= too_few_for_vectors) return std::sort(items, items + count);
  static thread_local const hwy::Sorter sorter;
  sorter(items, count, hwy::SortAscending());
}

/// Divides items into buckets of about equal size, each below the next.
template <class T>
class Buckets {
 public:
  Buckets(const T* items, Index count, int buckets) : bounds_(buckets) {
    constexpr Index samples_per_bucket = 128;
    std::vector<T> sample(std::min(count, buckets * samples_per_bucket));
    const Index size = std::ssize(sample);
    for (Index i = 0; i < size; ++i) sample[i] = items[i * (count / size)];
    sort_alone(sample.data(), size);
    for (int bucket = 0; bucket < buckets; ++bucket)
      bounds_[bucket] = sample[bucket * size / buckets];
  }

  /// There is a power of two of them.
  std::size_t of(const T& item) const {
    std::size_t bucket = 0;
    for (std::size_t step = bounds_.size() / 2; step > 0; step /= 2) {
      bucket += step * static_cast<std::size_t>(!(item < bounds_[bucket + step]));
    }
    return bucket;
  }

 private:
  std::vector<T> bounds_;
};

/// Each thread deals its run of the items into buckets, and then sorts some of the buckets.
template <class T>
void sort_together(T* items, Index count, int threads) {
  constexpr int most_buckets = 256;
  using Slots = std::array<Index, most_buckets>;
  const auto wanted =
      static_cast<unsigned>(std::has_single_bit(0U + threads) ? threads : 4 * threads);
  const int buckets = std::min(static_cast<int>(std::bit_ceil(wanted)), most_buckets);
  const Buckets<T> bucket(items, count, buckets);
  const Buffer spare = scratch<T>(count);
  T* dealt = spare.data<T>();
  std::vector<Slots> slots(threads, Slots{});
  const auto visit = [&](auto action) {
    parallel(threads, [&](int thread) {
      Slots next = slots[thread];
      const Index end = count * (thread + 1) / threads;
      for (Index i = count * thread / threads; i < end; ++i) action(next[bucket.of(items[i])]++, i);
      slots[thread] = next;
    });
  };
  visit([](Index /*slot*/, Index /*i*/) {});
  std::vector<Index> starts(buckets + 1);
  for (int b = 0; b < buckets; ++b) {
    starts[b + 1] = starts[b];
    for (Slots& own : slots) starts[b + 1] += std::exchange(own[b], starts[b + 1]);
  }
  visit([&](Index slot, Index i) { dealt[slot] = items[i]; });
  parallel(threads, [&](int thread) {
    for (int b = thread; b < buckets; b += threads) {
      std::copy(dealt + starts[b], dealt + starts[b + 1], items + starts[b]);
      sort_alone(items + starts[b], starts[b + 1] - starts[b]);
    }
  });
}

/// Calls `body(begin, end, sort)` on runs of lines, with a function that sorts one line of items.
template <class T, class Body>
void for_lines(const SortCall& call, const Body& body) {
  constexpr Index keys_per_thread = 32768;
  const int threads = threads_for(call.length * key_cost);
  if (call.lines < threads && call.length >= threads * keys_per_thread) {
    return body(0, call.lines, [&](T* items) { sort_together(items, call.length, threads); });
  }
  parallel_for(call.lines, call.length * key_cost, [&](Index begin, Index end) {
    body(begin, end, [&](T* items) { sort_alone(items, call.length); });
  });
}

void join(std::uint64_t& pair, std::uint64_t key, std::uint64_t position) {
  pair = key << 32U | position;
}
void join(hwy::uint128_t& pair, std::uint64_t key, std::uint64_t position) {
  pair = {position, key};
}
std::array<std::uint64_t, 2> parts(std::uint64_t pair) { return {pair >> 32U, pair & 0xffffffffU}; }
std::array<std::uint64_t, 2> parts(const hwy::uint128_t& pair) { return {pair.hi, pair.lo}; }

/// `pairs` has room for every key, and may be the memory of `call.order`.
template <class Key, class Pair>
void sort_pairs(const SortCall& call, Pair* pairs) {
  for_lines<Pair>(call, [&](Index begin, Index end, const auto& sort_line) {
    const Index length = call.length;
    const bool has_positions = call.positions != 0;
    for (Index first = begin * length; first < end * length; first += length) {
      Key* keys = static_cast<Key*>(call.keys) + first;
      Index* order = call.order + first;
      Pair* line = pairs + first;
      for (Index i = 0; i < length; ++i) join(line[i], keys[i], has_positions ? order[i] : i);
      sort_line(line);
      for (Index i = 0; i < length; ++i) {
        const auto [key, position] = parts(line[i]);
        keys[i] = static_cast<Key>(key);
        order[i] = static_cast<Index>(position);
      }
    }
  });
}

}  // namespace

void sort(const SortCall& call) {
  dispatch_among<std::uint16_t, std::uint32_t, std::uint64_t>("sort", call.dtype, [&]<class Key>() {
    if (call.order == nullptr) {
      for_lines<Key>(call, [&](Index begin, Index end, const auto& sort_line) {
        for (Index line = begin; line < end; ++line) {
          sort_line(static_cast<Key*>(call.keys) + line * call.length);
        }
      });
    } else if (sizeof(Key) <= 4 && std::max(call.length, call.positions) <= Index{1} << 32) {
      sort_pairs<Key>(call, reinterpret_cast<std::uint64_t*>(call.order));
    } else {
      const Buffer pairs = scratch<hwy::uint128_t>(call.lines * call.length);
      sort_pairs<Key>(call, pairs.data<hwy::uint128_t>());
    }
  });
}

}  // namespace hearth::detail::host
