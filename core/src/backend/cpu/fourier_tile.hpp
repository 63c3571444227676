#pragma once

#include <cstdint>
#include <cstring>

#include "backend/cpu/streaming.hpp"
#include "backend/fourier_kernels.hpp"

namespace hearth::detail::host {

/// How much of each row of an array a full tile covers.
constexpr Index tile_row_bytes = 4 * cache_line;

/// `count` contiguous lines of elements of `Bytes`, which stand for as many columns of an array.
///
/// Rows that are a power of two apart evict each other from the cache. So each is read or written
/// in one go, and a small block in between is transposed.
template <int Bytes>
struct Tile {
  char* data;
  Index pitch;
  Index count;
  Index length;

  void gather(const FourierLines& array) const {
    Block block;
    const Index done = blocked_rows(array);
    for (Index first = 0; first < done; first += height) {
      for (Index row = 0; row < height; ++row) {
        if (first + row + rows_ahead < length) prefetch(at(array, first + row + rows_ahead, 0));
        std::memcpy(block[row], at(array, first + row, 0), tile_row_bytes);
      }
      for (Index line = 0; line < width; ++line) {
        char* const run = at(first, line);
        for (Index row = 0; row < height; ++row)
          std::memcpy(run + row * Bytes, block[row][line], Bytes);
      }
    }
    for_each_from(done, array,
                  [](char* own, const char* other) { std::memcpy(own, other, Bytes); });
  }

  /// With `streams`, whole cache lines are written past the cache.
  void scatter(const FourierLines& array, bool streams) const {
    Block block;
    const Index done = blocked_rows(array);
    streams = streams &&
              (reinterpret_cast<std::uintptr_t>(array.data) | array.step * Bytes) % cache_line == 0;
    for (Index first = 0; first < done; first += height) {
      for (Index line = 0; line < width; ++line) {
        const char* const run = at(first, line);
        for (Index row = 0; row < height; ++row)
          std::memcpy(block[row][line], run + row * Bytes, Bytes);
      }
      for (Index row = 0; row < height; ++row) {
        if (streams) {
          stream(at(array, first + row, 0), block[row], tile_row_bytes);
        } else {
          if (first + row + rows_ahead < length) prefetch(at(array, first + row + rows_ahead, 0));
          std::memcpy(at(array, first + row, 0), block[row], tile_row_bytes);
        }
      }
    }
    if (streams) finish_streaming();
    for_each_from(done, array,
                  [](const char* own, char* other) { std::memcpy(other, own, Bytes); });
  }

 private:
  static constexpr Index width = tile_row_bytes / Bytes;
  static constexpr Index height = cache_line / Bytes;
  static constexpr Index rows_ahead = 6;
  using Block = char[height][width][Bytes];

  Index blocked_rows(const FourierLines& array) const {
    return count == width && array.inner_stride == 1 ? length - length % height : 0;
  }

  char* at(Index row, Index line) const { return data + line * pitch + row * Bytes; }
  static char* at(const FourierLines& array, Index row, Index line) {
    return static_cast<char*>(array.data) + (row * array.step + line * array.inner_stride) * Bytes;
  }

  /// The processor does not foresee steps as long as a row.
  static void prefetch(const char* row) {
    for (Index byte = 0; byte < tile_row_bytes; byte += cache_line) __builtin_prefetch(row + byte);
    __builtin_prefetch(row + tile_row_bytes - 1);
  }

  template <class Copy>
  void for_each_from(Index first, FourierLines array, Copy copy) const {
    const Tile tile = *this;  // A copy that the stores cannot alias.
    for (Index row = first; row < tile.length; ++row) {
      for (Index line = 0; line < tile.count; ++line)
        copy(tile.at(row, line), at(array, row, line));
    }
  }
};

}  // namespace hearth::detail::host
