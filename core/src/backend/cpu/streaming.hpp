#pragma once

// Passes over arrays that are too large for the cache.

#include <cstdint>
#include <cstring>
#include <hearth/core/shape.hpp>

#include "backend/cpu/simd.hpp"
#include "base/shapes.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace hearth::detail::host {

/// Fetches what lies a kilobyte past `Count` elements. A Xeon core's own prefetching reaches only
/// about four fifths of the bandwidth.
template <Index Count, class T>
[[gnu::always_inline]] inline void fetch_ahead(const T* elements, bool pays = !is_amd) {
  constexpr std::size_t ahead = 1024;
  if (!pays) return;
#pragma GCC unroll 8
  for (std::size_t byte = 0; byte < Count * sizeof(T); byte += cache_line) {
    __builtin_prefetch(reinterpret_cast<const char*>(elements) + ahead + byte);
  }
}

/// Calls `body(i)` for `count` independent elements, and fetches those of `arrays` ahead.
template <class Body, class... T>
void for_each_fetching(Index count, const Body& body, const T*... arrays) {
  constexpr Index run = 64;
  Index first = 0;
  for (; first + run <= count; first += run) {
    (fetch_ahead<run>(arrays + first), ...);
    HEARTH_INDEPENDENT
    for (Index i = 0; i < run; ++i) body(first + i);
  }
  HEARTH_INDEPENDENT
  for (Index i = first; i < count; ++i) body(i);
}

/// `memcpy` past the cache, since an ordinary store first reads the line that it overwrites. After
/// it, the thread must call `finish_streaming` before another reads the bytes.
inline void stream(char* destination, const void* source, Index bytes) {
#ifdef __x86_64__
  if ((reinterpret_cast<std::uintptr_t>(destination) | bytes) % sizeof(__m128i) == 0) {
    const auto* from = static_cast<const __m128i*>(source);
    auto* to = reinterpret_cast<__m128i*>(destination);
#pragma GCC unroll 4
    for (Index i = 0; i < bytes / Index{sizeof(__m128i)}; ++i) {
      _mm_stream_si128(to + i, _mm_loadu_si128(from + i));
    }
    return;
  }
#endif
  std::memcpy(destination, source, bytes);
}

inline void finish_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace hearth::detail::host
