#pragma once

// The short cut for numbers as programs write them, such as -12.5e3. It may decline any number, and
// otherwise gives what numbers.hpp would. Scanning and converting in one go, with either decimal
// mark, is what std::from_chars lacks.

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "csv/numbers.hpp"

namespace hearth::detail::csv {

/// Appends the digits at `at` to `value`, which may wrap. Reads a word at a time, since a loop over
/// bytes mispredicts its end.
[[gnu::always_inline]] inline const char* append_digits(const char* at, std::uint64_t& value) {
  static constexpr std::uint64_t scales[] = {1,       10,        100,        1'000,      10'000,
                                             100'000, 1'000'000, 10'000'000, 100'000'000};
  constexpr std::uint64_t each_byte = 0x0101010101010101U;
  while (true) {
    std::uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    if constexpr (std::endian::native == std::endian::big) word = __builtin_bswap64(word);
    word ^= '0' * each_byte;
    const std::uint64_t above_nine = (word | (word + 0x76 * each_byte)) & (0x80 * each_byte);
    const int count = std::countr_zero(above_nine) / 8;
    // Pushes the other bytes out, in two shifts as one of 64 is undefined. Then joins neighbours.
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * 10 + (word >> 8U)) & 0x00FF00FF00FF00FFU;
    word = (word * 100 + (word >> 16U)) & 0x0000FFFF0000FFFFU;
    value = value * scales[count] + ((word * 10'000 + (word >> 32U)) & 0xFFFFFFFFU);
    at += count;
    if (!is_digit(*at)) return at;
  }
}

/// Returns the end of the integer, or null.
[[gnu::always_inline]] inline const char* take_plain_integer(const char* at, std::int64_t& out) {
  const bool is_negative = *at == '-';
  const char* first = at + (is_negative ? 1 : 0);
  std::uint64_t value = 0;
  at = append_digits(first, value);
  if (at == first || at - first > std::numeric_limits<std::int64_t>::digits10) return nullptr;
  out = static_cast<std::int64_t>(is_negative ? -value : value);
  return at;
}

/// Doubles hold the powers of ten up to this one exactly.
inline constexpr int max_exact_power = 22;

/// From the -22nd on.
constexpr auto powers_of_ten = [] {
  std::array<double, 2 * max_exact_power + 1> powers{};
  double power = 1;
  for (int i = 0; i <= max_exact_power; ++i, power *= 10) {
    powers[max_exact_power - i] = 1 / power;
    powers[max_exact_power + i] = power;
  }
  return powers;
}();

/// `digits` times ten to the `exponent`, where both are exact, so that one operation rounds it.
[[gnu::always_inline]] inline bool scale_exactly(std::uint64_t digits, Index exponent,
                                                 double& out) {
  if (std::abs(exponent) > max_exact_power || digits > std::uint64_t{1} << 53U) return false;
  const auto whole = static_cast<double>(digits);
  const double power = powers_of_ten[max_exact_power + std::abs(exponent)];
  out = exponent <= 0 ? whole / power : whole * power;
  return true;
}

/// The same with no division. The product is off by three of its last places at most, which matters
/// only halfway between two floats.
[[gnu::always_inline]] inline bool scale_exactly(std::uint64_t digits, Index exponent, float& out) {
  if (std::abs(exponent) > max_exact_power) return false;
  const double value = static_cast<double>(digits) * powers_of_ten[max_exact_power + exponent];
  constexpr std::uint64_t half = std::uint64_t{1} << 28U;
  const std::uint64_t dropped = std::bit_cast<std::uint64_t>(value) % (2 * half);
  if (dropped - (half - 8) <= 16 || value > std::numeric_limits<float>::max()) return false;
  out = static_cast<float>(value);
  return true;
}

/// Signs are random, so a branch would be mispredicted.
template <class T>
[[gnu::always_inline]] inline T with_sign(T value, bool is_negative) {
  static constexpr T signs[] = {1, -1};
  return value * signs[is_negative ? 1 : 0];
}

/// Returns the end of the number, or null. Declines long integers, which may have to stay exact.
template <class T>
[[gnu::always_inline]] inline const char* take_plain_float(const char* at, int mark, T& out) {
  const bool is_negative = *at == '-';
  const char* first = at += is_negative ? 1 : 0;
  std::uint64_t digits = 0;
  for (; is_digit(*at); ++at) digits = digits * 10 + (*at - '0');
  Index count = at - first;
  Index exponent = 0;
  if (*at == mark) {
    const char* fraction = at + 1;
    at = append_digits(fraction, digits);
    exponent = fraction - at;
    count -= exponent;
  } else if (count > std::numeric_limits<double>::digits10) {
    return nullptr;
  }
  if (count == 0) return nullptr;
  if (*at == 'e' || *at == 'E') {
    const char sign = *++at;
    const char* start = at += sign == '-' || sign == '+' ? 1 : 0;
    Index power = 0;
    for (; is_digit(*at) && at - start < 3; ++at) power = power * 10 + (*at - '0');
    if (at == start) return nullptr;
    exponent += sign == '-' ? -power : power;
  }
  T value = 0;
  if (count > std::numeric_limits<std::uint64_t>::digits10 ||
      !scale_exactly(digits, exponent, value)) {
    T parsed = 0;
    const auto [stop, error] = std::from_chars(first, at, parsed);
    if (stop != at || error != std::errc()) return nullptr;
    value = parsed;
  }
  out = with_sign(value, is_negative);
  return at;
}

}  // namespace hearth::detail::csv
