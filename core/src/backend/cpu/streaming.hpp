#pragma once

// Stores that pass the cache by. An ordinary store first reads the line that it overwrites.

#include <cstdint>
#include <cstring>
#include <hearth/core/shape.hpp>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace hearth::detail::host {

/// `memcpy`, after which the thread must call `finish_streaming` before another reads the bytes.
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
