// Highway's VQSort does the sorting. It is not stable, so where the order is wanted, each key is
// joined with its position.

#include <hwy/contrib/sort/vqsort.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <vector>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

/// Simple operations that sorting takes for each key.
constexpr Index key_cost = 16;

/// On Zen 4, a Highway without kernels for it sorts narrow keys five times faster with AVX2, as the
/// compressing store of AVX-512 is microcode there. Wide ones do not use that store. The choice
/// holds for the process, and changing it takes too long for a short sort.
void choose_kernels([[maybe_unused]] const SortCall& call) {
#if defined(__x86_64__) && !defined(HWY_AVX3_ZEN4)
  if (call.lines * call.length < 4096 || !__builtin_cpu_is("amdfam19h")) return;
  static std::atomic<bool> were_narrow = false;
  const bool are_narrow = call.order == nullptr && itemsize(call.dtype) <= 4;
  if (were_narrow.exchange(are_narrow) == are_narrow) return;
  hwy::DisableTargets(are_narrow ? HWY_AVX3 | HWY_AVX3_DL : 0);
#endif
}

template <class T>
void sort_alone(T* items, Index count) {
  constexpr Index too_few_for_vectors = 6;
  if (count <= too_few_for_vectors) return std::sort(items, items + count);
  static thread_local const hwy::Sorter sorter;
  sorter(items, count, hwy::SortAscending());
}

/// A run of the items, and the threads that are to sort it.
struct Team {
  Index begin, end;
  int first, size;

  /// Where a thread's share of the run starts.
  Index start(int thread) const { return begin + (end - begin) * (thread - first) / size; }
};

/// An item that about as many are below as the first half of the team can sort.
template <class T>
T choose_pivot(const T* items, const Team& team) {
  constexpr Index most_samples = 1024;
  const Index count = team.end - team.begin;
  std::vector<T> sample(std::min(count, most_samples));
  const Index size = std::ssize(sample);
  for (Index i = 0; i < size; ++i) sample[i] = items[team.begin + i * count / size];
  sort_alone(sample.data(), size);
  return size == 0 ? T{} : sample[size * (team.size / 2) / team.size];
}

/// Copies the items below `pivot` to the front of `to`, and the others to its back, without a
/// branch. Returns how many are below.
template <class T>
Index divide(const T* items, Index count, T pivot, T* to) {
  Index below = 0;
  for (Index i = 0; i < count; ++i) {
    const T item = items[i];
    to[below] = to[count - 1 - i + below] = item;
    below += static_cast<Index>(item < pivot);
  }
  return below;
}

/// Teams divide their runs, and themselves, until each thread has a run of its own.
template <class T>
void sort_together(T* items, Index count, int threads) {
  const Buffer buffer = scratch<T>(count);
  T* spare = buffer.data<T>();
  std::vector<Team> teams(threads, {0, count, 0, threads});
  std::vector<T> pivots(threads);
  std::vector<Index> below(threads);
  for (int largest = threads; largest > 1; largest -= largest / 2) {
    for (int thread = 0; thread < threads; thread += teams[thread].size) {
      pivots[thread] = choose_pivot(items, teams[thread]);
    }
    parallel(threads, [&](int thread) {
      const Team& team = teams[thread];
      const Index start = team.start(thread);
      if (team.size == 1) return;
      below[thread] =
          divide(items + start, team.start(thread + 1) - start, pivots[team.first], spare + start);
    });
    parallel(threads, [&](int thread) {
      Team& team = teams[thread];
      if (team.size == 1) return;
      const auto below_before = [&](int end) {
        return std::accumulate(below.begin() + team.first, below.begin() + end, Index{0});
      };
      const Index middle = team.begin + below_before(team.first + team.size);
      const Index start = team.start(thread);
      const Index lower = below_before(thread);
      const T* upper = spare + start + below[thread];
      std::copy_n(spare + start, below[thread], items + team.begin + lower);
      std::copy_n(upper, team.start(thread + 1) - start - below[thread],
                  items + middle + (start - team.begin - lower));
      const int half = team.size / 2;
      team = thread < team.first + half
                 ? Team{team.begin, middle, team.first, half}
                 : Team{middle, team.end, team.first + half, team.size - half};
    });
  }
  parallel(threads, [&](int thread) {
    sort_alone(items + teams[thread].begin, teams[thread].end - teams[thread].begin);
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
      parallel_for(length, 1, [&](Index from, Index to) {
        for (Index i = from; i < to; ++i) join(line[i], keys[i], has_positions ? order[i] : i);
      });
      sort_line(line);
      parallel_for(length, 1, [&](Index from, Index to) {
        for (Index i = from; i < to; ++i) {
          const auto [key, position] = parts(line[i]);
          keys[i] = static_cast<Key>(key);
          order[i] = static_cast<Index>(position);
        }
      });
    }
  });
}

}  // namespace

void sort(const SortCall& call) {
  choose_kernels(call);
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
