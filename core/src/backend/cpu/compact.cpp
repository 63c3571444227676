#include <algorithm>
#include <cstring>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/streaming.hpp"
#include "backend/cpu/threads.hpp"
#include "base/shapes.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace hearth::detail::host {
namespace {

/// Loops over `bool` do not vectorise.
const unsigned char* bytes_of(const bool* mask) {
  return reinterpret_cast<const unsigned char*>(mask);
}

/// Calls `write(slot, position)` for every element of a run up to its last true one. The next
/// element overwrites one that is false, so no branch depends on the mask.
template <class Write>
void pack_run(const CompactCall& call, Index run, Write write) {
  const unsigned char* mask = bytes_of(call.mask);
  const Index last = call.offsets[run + 1];
  for (Index slot = call.offsets[run], i = run * mask_run; slot < last; slot += mask[i++]) {
    write(slot, i);
  }
}

#ifdef __x86_64__
/// Packs a whole run of elements of 4 or 8 bytes.
template <Index Bytes>
[[gnu::target(HEARTH_AVX512)]] void pack_vectors(const bool* mask, const char* source, char* out,
                                                 const char* end) {
  for (Index i = 0; i < mask_run; i += 64 / Bytes) {
    fetch_ahead<64>(source + i * Bytes);
    fetch_ahead<64>(out);
    const auto* flags = reinterpret_cast<const __m128i*>(mask + i);
    const __m128i bytes = Bytes == 4 ? _mm_loadu_si128(flags) : _mm_loadl_epi64(flags);
    const __mmask16 kept = _mm_test_epi8_mask(bytes, bytes);
    const __m512i all = _mm512_loadu_si512(source + i * Bytes);
    const __m512i packed = Bytes == 4 ? _mm512_maskz_compress_epi32(kept, all)
                                      : _mm512_maskz_compress_epi64(kept, all);
    const Index words = __builtin_popcount(kept) * Bytes / 4;
    // The instruction that does both at once is very slow on some processors.
    if (end - out >= 64) {
      _mm512_storeu_si512(out, packed);
    } else {
      _mm512_mask_storeu_epi32(out, (1U << words) - 1, packed);
    }
    out += 4 * words;
  }
}
#endif

template <Index Bytes>
void pack_elements(const CompactCall& call, Index run) {
  auto* out = static_cast<char*>(call.out);
  const auto* source = static_cast<const char*>(call.source);
#ifdef __x86_64__
  if constexpr (Bytes == 4 || Bytes == 8) {
    static const bool has_avx512 = best_vector_bytes() >= 64;
    if (const Index first = run * mask_run; has_avx512 && first + mask_run <= call.size) {
      return pack_vectors<Bytes>(call.mask + first, source + first * Bytes,
                                 out + call.offsets[run] * Bytes,
                                 out + call.offsets[run + 1] * Bytes);
    }
  }
#endif
  pack_run(call, run, [=](Index slot, Index i) {
    std::memcpy(out + slot * Bytes, source + i * Bytes, Bytes);
  });
}

void compact_run(const CompactCall& call, Index run) {
  if (call.source == nullptr) {
    auto* out = static_cast<Index*>(call.out);
    return pack_run(call, run, [out](Index slot, Index i) { out[slot] = i; });
  }
  switch (itemsize(call.dtype)) {
    case 1: return pack_elements<1>(call, run);
    case 2: return pack_elements<2>(call, run);
    case 4: return pack_elements<4>(call, run);
    case 8: return pack_elements<8>(call, run);
    default: return pack_elements<16>(call, run);
  }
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
  parallel_for(ceil_div(call.size, mask_run), mask_run, [&](Index begin, Index end) {
    for (Index run = begin; run < end; ++run) compact_run(call, run);
  });
}

}  // namespace hearth::detail::host
