#include <algorithm>
#include <cstring>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/threads.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

/// Loops over `bool` do not vectorise.
const unsigned char* bytes_of(const bool* mask) {
  return reinterpret_cast<const unsigned char*>(mask);
}

/// Calls `write(slot, position)` for every element up to a run's last true one. The next element
/// overwrites one that is false, so no branch depends on the mask.
template <class Write>
void pack(const CompactCall& call, Write write) {
  parallel_for(ceil_div(call.size, mask_run), mask_run, [&](Index begin, Index end) {
    const Write write_one = write;  // A copy, which the stores cannot alias.
    const unsigned char* mask = bytes_of(call.mask);
    for (Index run = begin; run < end; ++run) {
      const Index last = call.offsets[run + 1];
      for (Index slot = call.offsets[run], i = run * mask_run; slot < last; slot += mask[i++]) {
        write_one(slot, i);
      }
    }
  });
}

template <Index Bytes>
void pack_elements(const CompactCall& call) {
  auto* out = static_cast<char*>(call.out);
  const auto* source = static_cast<const char*>(call.source);
  pack(call,
       [=](Index slot, Index i) { std::memcpy(out + slot * Bytes, source + i * Bytes, Bytes); });
}

}  // namespace

void count(const CountCall& call) {
  parallel_for(ceil_div(call.size, mask_run), mask_run / 16, [&](Index begin, Index end) {
    with_best_isa([&]<int>() {
      for (Index run = begin; run < end; ++run) {
        const unsigned char* mask = bytes_of(call.mask) + run * mask_run;
        const Index length = std::min(mask_run, call.size - run * mask_run);
        std::uint16_t total = 0;
        for (Index i = 0; i < length; ++i) total += mask[i];
        call.counts[run] = total;
      }
    });
  });
}

void compact(const CompactCall& call) {
  if (call.source == nullptr) {
    return pack(call,
                [out = static_cast<Index*>(call.out)](Index slot, Index i) { out[slot] = i; });
  }
  switch (itemsize(call.dtype)) {
    case 1: return pack_elements<1>(call);
    case 2: return pack_elements<2>(call);
    case 4: return pack_elements<4>(call);
    case 8: return pack_elements<8>(call);
    default: return pack_elements<16>(call);
  }
}

}  // namespace hearth::detail::host
