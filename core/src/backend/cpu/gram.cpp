// The product of a matrix and its transpose, for few rows and many columns. It computes one
// triangle, and packs each block once for both of its uses.

#include "backend/cpu/gram.hpp"

#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

/// The columns in a block. Two of its panels stay in the first cache.
constexpr Index depth = 96;
/// A multiple of every panel's width.
constexpr Index widest_panel = 32;

/// Packs columns into panels of [depth, Width], padded with zeros.
template <int Bytes, Index Width, class T>
void pack(const T* columns, Index rows, Index leading, Index count, T* panels) {
  using S = Simd<T, Bytes>;
  const Index whole = rows / Width * Width;
  for (Index k = 0; k < count; ++k) {
    const T* column = columns + k * leading;
    for (Index i = 0; i < whole; i += S::lanes) {
      S::at(panels + i / Width * Width * depth + k * Width + i % Width) = S::at(column + i);
    }
    for (Index i = whole; i < rows; ++i) panels[whole * depth + k * Width + i - whole] = column[i];
  }
}

/// Adds a tile of `Height` rows and one panel's width to `totals`.
template <int Bytes, int Height, class T>
void add_tile(const T* left, const T* right, Index count, T* totals, Index leading) {
  using S = Simd<T, Bytes>;
  constexpr Index width = 2 * S::lanes;
  typename S::Vector sums[Height][2] = {};
  for (Index k = 0; k < count; ++k) {
    typename S::Vector halves[2] = {S::at(right + k * width), S::at(right + k * width + S::lanes)};
    keep_in_register(halves[0]);
    keep_in_register(halves[1]);
#pragma GCC unroll 8
    for (int i = 0; i < Height; ++i) {
      sums[i][0] += left[k * width + i] * halves[0];
      sums[i][1] += left[k * width + i] * halves[1];
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < Height; ++i) {
    S::at(totals + i * leading) += sums[i][0];
    S::at(totals + i * leading + S::lanes) += sums[i][1];
  }
}

/// Adds the columns from `begin` to before `end` to the lower triangle of `totals`.
template <int Bytes, class T>
void add_columns(const Matrices& a, Index begin, Index end, T* panels, T* totals, Index side) {
  constexpr Index width = 2 * Simd<T, Bytes>::lanes;
  constexpr int height = Bytes == 64 ? 8 : 4;
  for (Index first = begin; first < end; first += depth) {
    const Index count = std::min(depth, end - first);
    pack<Bytes, width>(static_cast<const T*>(a.data) + first * a.leading, a.rows, a.leading, count,
                       panels);
    for (Index j = 0; j < a.rows; j += width) {
      for (Index i = j; i < a.rows; i += height) {
        add_tile<Bytes, height>(panels + i / width * width * depth + i % width, panels + j * depth,
                                count, totals + i * side + j, side);
      }
    }
  }
}

template <class T>
void gram_of(const Matrices& a, T* out) {
  const Index side = round_up(a.rows, widest_panel);
  const Index room = side * (side + depth);
  const auto parts = static_cast<int>(
      std::min<Index>(threads_for(a.rows * a.rows * a.columns / 16), ceil_div(a.columns, side)));
  const Buffer memory = scratch<T>(parts * room);
  parallel(parts, [&](int part) {
    T* totals = memory.data<T>() + part * room;
    std::fill_n(totals, room, T(0));
    with_best_isa([&]<int Bytes>() {
      add_columns<Bytes>(a, a.columns * part / parts, a.columns * (part + 1) / parts,
                         totals + side * side, totals, side);
    });
  });
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j <= i; ++j) {
      T sum = 0;
      for (int part = 0; part < parts; ++part) sum += memory.data<T>()[part * room + i * side + j];
      out[i * a.rows + j] = out[j * a.rows + i] = sum;
    }
  }
}

}  // namespace

void gram(const Matrices& a, void* out) {
  dispatch_among<float, double>("gram", a.dtype,
                                [&]<class T>() { gram_of(a, static_cast<T*>(out)); });
}

}  // namespace hearth::detail::host
