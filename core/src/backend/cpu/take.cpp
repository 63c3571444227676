#include <cstring>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/threads.hpp"

namespace hearth::detail::host {
namespace {

/// A size known at compile time makes each copy a single move. 0 stands for the call's.
template <Index Bytes>
void take_entries(const TakeCall& call) {
  const Index bytes = Bytes != 0 ? Bytes : call.entry_bytes;
  parallel_for(call.outer * call.count, 8 + bytes / 16, [&](Index begin, Index end) {
    const char* slab =
        static_cast<const char*>(call.source) + begin / call.count * call.length * bytes;
    Index i = begin % call.count;
    for (Index entry = begin; entry < end; ++entry) {
      std::memcpy(static_cast<char*>(call.out) + entry * bytes, slab + call.indices[i] * bytes,
                  bytes);
      if (++i < call.count) continue;
      i = 0;
      slab += call.length * bytes;
    }
  });
}

template <Index Bytes>
void put_entries(const PutCall& call) {
  const Index bytes = Bytes != 0 ? Bytes : call.entry_bytes;
  // Where indices may repeat, one thread writes a whole slab, in order.
  const Index share = call.distinct ? 1 : call.count;
  const Index cost = share * (4 + bytes / 16);
  parallel_for(call.outer * call.count / share, cost, [&](Index begin, Index end) {
    char* slab = static_cast<char*>(call.target) + begin * share / call.count * call.length * bytes;
    Index i = begin * share % call.count;
    for (Index entry = begin * share; entry < end * share; ++entry) {
      std::memcpy(slab + call.indices[i] * bytes,
                  static_cast<const char*>(call.values) + entry * bytes, bytes);
      if (++i < call.count) continue;
      i = 0;
      slab += call.length * bytes;
    }
  });
}

}  // namespace

void take(const TakeCall& call) {
  switch (call.entry_bytes) {
    case 4: return take_entries<4>(call);
    case 8: return take_entries<8>(call);
    default: return take_entries<0>(call);
  }
}

void put(const PutCall& call) {
  switch (call.entry_bytes) {
    case 4: return put_entries<4>(call);
    case 8: return put_entries<8>(call);
    default: return put_entries<0>(call);
  }
}

}  // namespace hearth::detail::host
