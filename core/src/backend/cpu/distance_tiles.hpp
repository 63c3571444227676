#pragma once

// Distances of a few rows of x from a strip of rows of y, which lie in the vector lanes.

#include <algorithm>
#include <limits>
#include <type_traits>

#include "backend/backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/distance_kernels.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {

template <class T>
using IntegerLike = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// The rows of y as [strips, features, width], filled up with rows that are infinitely far away.
template <class T>
class Strips {
 public:
  /// The most columns that are visited at once.
  static constexpr Index widest_block = 2048 / sizeof(T);

  explicit Strips(const RowPairs& pairs) : features_(pairs.features) {
    with_best_isa([&]<int Bytes>() { vector_bytes_ = Bytes; },
                  pairs.columns * sizeof(T) <= 32 ? 32 : 64);
    const Index lanes = vector_bytes_ / sizeof(T);
    width_ = pairs.columns <= lanes ? lanes : 2 * lanes;
    const Index padded = round_up(pairs.columns, width_);
    values_ = Buffer(backend_for(cpu).memory(), padded * features_ * sizeof(T));
    parallel_for(padded / width_, width_ * features_, [&](Index begin, Index end) {
      for (Index strip = begin; strip < end; ++strip) pack(pairs, strip * width_);
    });
  }

  int vector_bytes() const { return vector_bytes_; }
  /// Whether all columns fit one vector. Otherwise a strip is two vectors wide.
  bool is_narrow() const { return width_ * Index{sizeof(T)} == vector_bytes_; }
  T* at(Index column) const { return values_.data<T>() + column * features_; }

  /// As many columns as stay in the second-level cache.
  Index block() const {
    constexpr Index cached = (Index{128} << 10) / sizeof(T);
    return std::clamp(cached / features_ / width_ * width_, width_, widest_block);
  }

 private:
  void pack(const RowPairs& pairs, Index first) const {
    const T* y = static_cast<const T*>(pairs.y) + first * features_;
    const Index count = std::min(width_, pairs.columns - first);
    T* to = at(first);
    for (Index f = 0; f < features_; ++f, to += width_) {
      for (Index j = 0; j < count; ++j) to[j] = y[j * features_ + f];
      std::fill(to + count, to + width_, std::numeric_limits<T>::infinity());
    }
  }

  Index features_;
  int vector_bytes_ = 0;
  Index width_ = 0;
  Buffer values_;
};

/// The rows of x that meet all of y before the next ones do. Every tile's height divides it.
constexpr Index band_rows = 48;

template <class T, int Bytes, bool Manhattan, int Rows, int Vectors>
struct DistanceTile {
  using S = Simd<T, Bytes>;
  using Vector = typename S::Vector;
  using Bits = typename Simd<IntegerLike<T>, Bytes>::Vector;
  static constexpr int rows = Rows;
  static constexpr int width = Vectors * S::lanes;

  static void compute(const T* const (&x)[Rows], const T* strip, Index features, T* out,
                      Index out_step) {
    // Long sums are made in runs, which keeps their rounding errors small.
    constexpr Index run = 256;
    for (Index begin = 0; begin < features; begin += run) {
      Vector sums[Rows][Vectors] = {};
      const Index end = std::min(begin + run, features);
      for (Index f = begin; f < end; ++f) {
        add_feature(x, f, strip + f * width, sums);
      }
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 2
        for (int v = 0; v < Vectors; ++v) {
          T* to = out + r * out_step + v * S::lanes;
          if (begin > 0) sums[r][v] += S::at(to);
          S::at(to) = sums[r][v];
        }
      }
    }
  }

  static void add_feature(const T* const (&x)[Rows], Index f, const T* y,
                          Vector (&sums)[Rows][Vectors]) {
    Vector columns[Vectors];
#pragma GCC unroll 2
    for (int v = 0; v < Vectors; ++v) {
      Vector loaded = S::at(y + v * S::lanes);
      keep_in_register(loaded);
      columns[v] = loaded;
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v) {
        const Vector difference = columns[v] - x[r][f];
        if constexpr (Manhattan) {
          constexpr auto all_but_sign = std::numeric_limits<IntegerLike<T>>::max();
          sums[r][v] += reinterpret_cast<Vector>(reinterpret_cast<Bits>(difference) & all_but_sign);
        } else {
          sums[r][v] += difference * difference;
        }
      }
    }
  }
};

/// Points to the rows of a tile. Those from `end` on repeat the last.
template <class T, int Rows>
void point_to_rows(const RowPairs& pairs, Index row, Index end, const T* (&x)[Rows]) {
  for (int r = 0; r < Rows; ++r) {
    x[r] = static_cast<const T*>(pairs.x) + std::min(row + r, end - 1) * pairs.features;
  }
}

template <class T, int Bytes, bool Manhattan>
using NarrowTile = DistanceTile<T, Bytes, Manhattan, 8, 1>;

/// Sixteen registers must also hold the mask of an absolute value.
template <class T, int Bytes, bool Manhattan>
using WideTile = DistanceTile<T, Bytes, Manhattan, Manhattan ? 4 : 6, 2>;

/// Calls `body.operator()<Manhattan>()`.
template <class Body>
void with_norm(Norm norm, const Body& body) {
  if (norm == Norm::manhattan) return body.template operator()<true>();
  body.template operator()<false>();
}

/// Calls `visit(row, first_column, count, values)` with the distances of the rows from `begin` to
/// `end`, before any root is taken. Columns come in rising order, and padded to whole vectors.
template <class Tile, class T, class Visit>
void visit_tiles(const RowPairs& pairs, const Strips<T>& strips, Index begin, Index end,
                 const Visit& visit) {
  constexpr Index step = Tile::width == Tile::S::lanes ? Tile::width : Strips<T>::widest_block;
  alignas(64) T values[Tile::rows * step];
  const Index block = strips.block();
  for (Index first = 0; first < pairs.columns; first += block) {
    const Index count = std::min(block, pairs.columns - first);
    for (Index row = begin; row < end; row += Tile::rows) {
      const T* x[Tile::rows];
      point_to_rows(pairs, row, end, x);
      for (Index j = 0; j < count; j += Tile::width) {
        Tile::compute(x, strips.at(first + j), pairs.features, values + j, step);
      }
      const Index height = std::min<Index>(Tile::rows, end - row);
      for (Index r = 0; r < height; ++r) visit(row + r, first, count, values + r * step);
    }
  }
}

}  // namespace hearth::detail::host
