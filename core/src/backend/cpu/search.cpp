#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

/// A group of searches goes in step and without branches, so that their loads overlap.
template <class Key, bool OrEqual>
void search_run(const SearchCall& call, Index begin, Index end) {
  constexpr Index group = 32;
  const auto* keys = static_cast<const Key*>(call.keys);
  const auto precedes = [](Key key, Key query) -> Index {
    return OrEqual ? key <= query : key < query;
  };
  for (Index first = begin; first < end; first += group) {
    const Key* queries = static_cast<const Key*>(call.queries) + first;
    const Index count = std::min(group, end - first);
    Index low[group] = {};
    for (Index left = call.length; left > 1; left -= left / 2) {
      const Index half = left / 2;
      for (Index i = 0; i < count; ++i) low[i] += half & -precedes(keys[low[i] + half], queries[i]);
    }
    for (Index i = 0; i < count; ++i)
      call.out[first + i] = low[i] + precedes(keys[low[i]], queries[i]);
  }
}

}  // namespace

void search(const SearchCall& call) {
  dispatch_among<std::uint16_t, std::uint32_t, std::uint64_t>(
      "search", call.dtype, [&]<class Key>() {
        parallel_for(call.count, 16, [&](Index begin, Index end) {
          call.or_equal ? search_run<Key, true>(call, begin, end)
                        : search_run<Key, false>(call, begin, end);
        });
      });
}

}  // namespace hearth::detail::host
