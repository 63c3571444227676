#pragma once

// The transforms of Winograd's F(2x2, 3x3). A tile of 2x2 outputs reads 4x4 inputs, and takes 16
// products for each pair of channels in place of 36.

#include "backend/cpu/simd.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host::winograd {

inline constexpr Index points = 16;
/// Channels lie in blocks of this many, so that the products' inner strides are constants.
inline constexpr Index block = 16;

/// A matrix for each point, as [channels / block, rows, block].
struct Matrices {
  Index rows, channels;
  float* data = nullptr;

  /// The gap keeps a tile's points out of one cache set.
  Index point_stride() const { return rows * channels + block; }
  Index size() const { return points * point_stride(); }
  float* at(Index point, Index row, Index channel) const {
    return data + point * point_stride() + (channel / block * rows + row) * block + channel % block;
  }
};

/// NHWC
struct Images {
  float* data;
  Index height, width, channels;

  bool holds(Index row, Index column) const {
    return row >= 0 && row < height && column >= 0 && column < width;
  }
  Index offset(Index sample, Index row, Index column) const {
    return ((sample * height + row) * width + column) * channels;
  }
};

/// Goes through the tiles of the output, and knows the first pixel of each.
struct Cursor {
  Cursor(const Images& output, Index tile) : height(output.height), width(output.width) {
    const Index across = ceil_div(width, 2);
    const Index down = ceil_div(height, 2);
    sample = tile / across / down;
    row = tile / across % down * 2;
    column = tile % across * 2;
  }

  void advance() {
    column += 2;
    if (column < width) return;
    column = 0;
    row += 2;
    if (row < height) return;
    row = 0;
    ++sample;
  }

  Index height, width, sample, row, column;
};

/// Applies `line(from, to)` to the columns of a square, and then to the rows.
template <int From, int To, class V, class Load, class Line, class Store>
[[gnu::always_inline]] inline void transform(Load load, Line line, Store store) {
  V columns[From][To];
#pragma GCC unroll 4
  for (int j = 0; j < From; ++j) {
    V column[From];
#pragma GCC unroll 4
    for (int i = 0; i < From; ++i) load(i, j, column[i]);
    line(column, columns[j]);
  }
#pragma GCC unroll 4
  for (int i = 0; i < To; ++i) {
    V row[From];
    V result[To];
#pragma GCC unroll 4
    for (int j = 0; j < From; ++j) row[j] = columns[j][i];
    line(row, result);
#pragma GCC unroll 4
    for (int j = 0; j < To; ++j) store(i, j, result[j]);
  }
}

inline constexpr auto input_line = [](const auto& d, auto& v) {
  v[0] = d[0] - d[2];
  v[1] = d[1] + d[2];
  v[2] = d[2] - d[1];
  v[3] = d[1] - d[3];
};

inline constexpr auto output_line = [](const auto& m, auto& y) {
  y[0] = m[0] + m[1] + m[2];
  y[1] = m[1] - m[2] - m[3];
};

inline constexpr auto output_gradient_line = [](const auto& dy, auto& dm) {
  dm[0] = dy[0];
  dm[1] = dy[0] + dy[1];
  dm[2] = dy[0] - dy[1];
  dm[3] = -dy[1];
};

inline constexpr auto filter_line = [](const auto& g, auto& u) {
  u[0] = g[0];
  u[1] = (g[0] + g[2] + g[1]) * 0.5F;
  u[2] = (g[0] + g[2] - g[1]) * 0.5F;
  u[3] = g[2];
};

inline constexpr auto filter_gradient_line = [](const auto& du, auto& dg) {
  dg[0] = du[0] + (du[1] + du[2]) * 0.5F;
  dg[1] = (du[1] - du[2]) * 0.5F;
  dg[2] = du[3] + (du[1] + du[2]) * 0.5F;
};

/// Transforms a square of `Side` pixels for each of `count` tiles. It starts `margin` pixels ahead
/// of the tile, and is 0 outside the image.
template <int Bytes, int Side, class Line>
void load_tiles(const Images images, std::array<Index, 2> margin, Cursor tile, Index count,
                Line line, const Matrices into) {
  using S = Simd<float, Bytes>;
  using V = typename S::Vector;
  const Index row_stride = images.width * images.channels;
  const Index point_stride = into.point_stride();
  for (Index number = 0; number < count; ++number, tile.advance()) {
    const Index top = tile.row - margin[0];
    const Index left = tile.column - margin[1];
    const Index start = images.offset(tile.sample, top, left);
    const auto each_channel = [&](auto is_inside) {
      for (Index channel = 0; channel < images.channels; channel += S::lanes) {
        float* target = into.at(0, number, channel);
        transform<Side, 4, V>(
            [&](int i, int j, V& pixel) {
              pixel = V{};
              if (!is_inside(i, j)) return;
              pixel = S::at(images.data + (start + channel + i * row_stride + j * images.channels));
            },
            line,
            [&](int i, int j, const V& value) {
              S::at(target + (4 * i + j) * point_stride) = value;
            });
      }
    };
    if (images.holds(top, left) && images.holds(top + Side - 1, left + Side - 1)) {
      each_channel([](int /*i*/, int /*j*/) { return true; });
    } else {
      each_channel([&](int i, int j) { return images.holds(top + i, left + j); });
    }
  }
}

/// `bias` may be null.
template <int Bytes>
void store_tiles(const Matrices from, const float* bias, Cursor tile, Index count,
                 const Images images) {
  using S = Simd<float, Bytes>;
  using V = typename S::Vector;
  const Index row_stride = images.width * images.channels;
  const Index point_stride = from.point_stride();
  for (Index number = 0; number < count; ++number, tile.advance()) {
    float* target = images.data + images.offset(tile.sample, tile.row, tile.column);
    const bool has_row[] = {true, tile.row + 1 < images.height};
    const bool has_column[] = {true, tile.column + 1 < images.width};
    for (Index channel = 0; channel < images.channels; channel += S::lanes) {
      const float* source = from.at(0, number, channel);
      V shift{};
      if (bias != nullptr) shift = S::at(bias + channel);
      transform<4, 2, V>(
          [&](int i, int j, V& value) { value = S::at(source + (4 * i + j) * point_stride); },
          output_line,
          [&](int i, int j, const V& pixel) {
            if (!has_row[i] || !has_column[j]) return;
            S::at(target + channel + i * row_stride + j * images.channels) = pixel + shift;
          });
    }
  }
}

}  // namespace hearth::detail::host::winograd
