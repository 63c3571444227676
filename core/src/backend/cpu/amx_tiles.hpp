#pragma once

// Float32 arithmetic on Intel's matrix unit, AMX, which multiplies only bfloat16. A float32 is
// exactly the sum of three of those. Of the nine products of two such sums, the three smallest come
// to at most 2^-24 of the whole, the error of one rounding, and are left out. The other six still
// take less time than the vector units need for one.

#include <cstdint>

#include "backend/cpu/matmul_panels.hpp"

namespace hearth::detail::host::amx {

/// The side of the square blocks that are packed and multiplied: two tiles.
inline constexpr Index side = 32;
/// The room for a packed block, in floats: three parts of two bytes for each value.
inline constexpr Index packed_block = side * side * 3 / 2;
/// The unit flushes subnormals to zero. Operands times this lose nothing that float32 would keep.
inline constexpr float lift = 0x1p24F;

using Floats = Simd<float, 64>;
using Words = Simd<std::uint32_t, 64>::Vector;

/// Holds this thread's tile registers, as eight of 16 rows and 64 bytes.
class Tiles {
 public:
  Tiles() {
    struct Layout {
      std::uint8_t palette = 1;
      std::uint8_t reserved[15] = {};
      std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Layout layout;
    asm volatile("ldtilecfg %0" : : "m"(layout));
  }
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;
  ~Tiles() { asm volatile("tilerelease"); }

  // In assembly, since g++'s intrinsics do not declare the memory that they read.

  static void clear_sums() {
    asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
  }

  /// Adds the product of two packed blocks. Each product shares a part with the one before it, and
  /// a value's high and low parts meet only after its middle one, so a factor of 1 is exact.
  static void add_product(const float* left, const float* right) {
    load<upper>(left, low);
    load<first>(right, high);
    multiply<upper, first>();
    load<second>(right, high);
    multiply<upper, second>();
    load<lower>(left, low);
    multiply<lower, first>();
    multiply<lower, second>();
    add_with_left(left, middle);
    add_with_right(right, middle);
    add_with_left(left, high);
    add_with_right(right, high);
    add_with_right(right, low);
  }

  /// Writes [side, side] sums, which are too large by the square of `lift`.
  static void store_sums(float* to) {
    store<0>(to);
    store<1>(to + line);
    store<2>(to + line * side);
    store<3>(to + line * side + line);
  }

 private:
  enum Part : std::uint8_t { high, middle, low };
  /// The registers for the left block's rows and the right one's columns. 0 to 3 hold the sums.
  static constexpr int upper = 4, lower = 5, first = 6, second = 7;

  template <int Tile>
  static void load(const float* block, Part part) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2"
                 :
                 : "r"(block + (2 * part + Tile % 2) * line * line), "r"(Index{64}), "i"(Tile)
                 : "memory");
  }

  template <int Tile>
  static void store(float* to) {  // NOLINT(readability-non-const-parameter)
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(4 * side), "i"(Tile) : "memory");
  }

  template <int Rows, int Columns>
  static void multiply() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
                 :
                 : "i"(2 * (Rows - upper) + Columns - first), "i"(Rows), "i"(Columns));
  }

  static void add_with_left(const float* left, Part part) {
    load<upper>(left, part);
    multiply<upper, first>();
    multiply<upper, second>();
    load<lower>(left, part);
    multiply<lower, first>();
    multiply<lower, second>();
  }

  static void add_with_right(const float* right, Part part) {
    load<first>(right, part);
    multiply<upper, first>();
    multiply<lower, first>();
    load<second>(right, part);
    multiply<upper, second>();
    multiply<lower, second>();
  }
};

/// Splits two vectors, and writes one tile row for each part. A word holds a value of each.
inline void split_pair(const float* even, const float* odd, float* to) {
  constexpr std::uint32_t upper_half = 0xffff0000, half_a_step = 0x8000;
  Floats::Vector x = Floats::at(even) * lift;
  Floats::Vector y = Floats::at(odd) * lift;
#pragma GCC unroll 3
  for (Index part = 0; part < 3; ++part) {
    auto x_part = (Words)x;
    auto y_part = (Words)y;
    if (part < 2) {
      x_part = (x_part + half_a_step) & upper_half;
      y_part = (y_part + half_a_step) & upper_half;
      x -= (Floats::Vector)x_part;
      y -= (Floats::Vector)y_part;
    }
    Floats::at(to + part * side * line) = (Floats::Vector)(y_part | x_part >> 16);
  }
}

/// Packs a block of the left or the right matrix, padded with zeros. Both pair the terms p and
/// p + 16, which needs no shuffles.
inline void pack_block(Strided x, Index rows, Index columns, bool is_left, float* to) {
  alignas(64) float whole[side * side];
  if (x.column_step != 1 || rows < side || columns < side) {
    if (rows < side) std::fill_n(whole, side * side, 0.0F);
    pack_panel<64, side>(x, rows, columns, whole);
    x = {whole, side, 1};
  }
  for (Index i = 0; i < line; ++i) {
    const float* top = x.at(i, 0);
    const float* bottom = x.at(i + line, 0);
    split_pair(top, is_left ? top + line : bottom, to + i * line);
    split_pair(is_left ? bottom : top + line, bottom + line, to + (i + line) * line);
  }
}

}  // namespace hearth::detail::host::amx
