#pragma once

// Reads a cell such as -12.5 in one vector, with no branch on its length or the place of its mark.

#ifdef __x86_64__
#include <immintrin.h>

#include <array>
#include <bit>
#include <cstdint>

#include "backend/cpu/simd.hpp"

namespace hearth::detail::csv {

struct ShortNumber {
  std::uint64_t digits;
  int decimals;
  bool is_negative;
};

/// By a cell's length and its mark's place, or its length again if it has none: the shuffle that
/// drops the mark and moves the rest to the right end. Negative indices give zeros.
alignas(16) inline constexpr auto digit_shuffles = [] {
  std::array<std::array<std::array<std::int8_t, 16>, 16>, 16> shuffles{};
  for (int length = 1; length < 16; ++length) {
    for (int point = 0; point <= length; ++point) {
      for (int lane = 15, source = length - 1; lane >= 0; --lane, --source) {
        if (source == point) --source;
        shuffles[length][point][lane] = static_cast<std::int8_t>(source);
      }
    }
  }
  return shuffles;
}();

[[gnu::always_inline]] inline unsigned places_of(__m128i bytes, char c) {
  return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)));
}

/// Returns the place of the `separator` that ends the number within 16 bytes, or null. All 16 are
/// read. To allow no mark, give the separator for it.
[[gnu::target(HEARTH_AVX2), gnu::always_inline]] inline const char* take_short_number(
    const char* at, char separator, char mark, ShortNumber& out) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
  const unsigned ends = places_of(bytes, separator);
  if (ends == 0) return nullptr;
  const int length = std::countr_zero(ends);
  const unsigned inside = (ends - 1) & ~ends;
  const unsigned marks = places_of(bytes, mark) & inside;
  const unsigned sign = *at == '-' ? 1 : 0;
  // Only digits wrap round to the ten lowest values.
  const unsigned digits =
      inside & _mm_movemask_epi8(_mm_cmplt_epi8(_mm_add_epi8(bytes, _mm_set1_epi8(128 - '0')),
                                                _mm_set1_epi8(-128 + 10)));
  if ((digits | marks | sign) != inside || digits == 0 || (marks & (marks - 1)) != 0)
    return nullptr;

  const int point = std::countr_zero(marks | ends);
  const auto* shuffle = reinterpret_cast<const __m128i*>(digit_shuffles[length][point].data());
  // The subtraction saturates, which makes a leading zero of the sign. Then neighbours are joined.
  const __m128i ones = _mm_shuffle_epi8(_mm_subs_epu8(bytes, _mm_set1_epi8('0')), *shuffle);
  const __m128i twos = _mm_maddubs_epi16(ones, _mm_set1_epi16(1 << 8 | 10));
  const __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
  const std::uint64_t eights = _mm_cvtsi128_si64(
      _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10'000)));
  out = {(eights & 0xFFFFFFFFU) * 100'000'000 + (eights >> 32U), std::popcount(digits >> point),
         sign != 0};
  return at + length;
}

}  // namespace hearth::detail::csv
#endif
