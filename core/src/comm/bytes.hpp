#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace hearth::detail {

/// Contiguous memory: all that transports see of a tensor.
using Bytes = std::span<std::byte>;

template <class T>
Bytes bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

/// Run `index` of `whole` cut every `length` bytes; empty past the end.
inline Bytes chunk(Bytes whole, std::ptrdiff_t index, std::ptrdiff_t length) {
  const auto start = std::min(index * length, std::ssize(whole));
  return whole.subspan(start, std::min(length, std::ssize(whole) - start));
}

/// Copies all of `source` to the front of `target`.
inline void copy_bytes(Bytes target, std::span<const std::byte> source) {
  if (!source.empty() && source.data() != target.data()) {
    std::memcpy(target.data(), source.data(), source.size());
  }
}

/// Adds a value to a hash that is the same in every process.
constexpr std::uint64_t mix(std::uint64_t digest, std::uint64_t value) {
  digest = (digest + value + 1) * 0x9e3779b97f4a7c15U;
  digest = (digest ^ (digest >> 32U)) * 0xd6e8feb86659fd93U;
  return digest ^ (digest >> 32U);
}

constexpr std::uint64_t digest_of(std::string_view text) {
  std::uint64_t digest = 0;
  for (const char c : text) digest = digest * 131 + static_cast<unsigned char>(c);
  return mix(digest, text.size());
}

}  // namespace hearth::detail
