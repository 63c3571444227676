#pragma once

#include <hearth/core/shape.hpp>

#include "backend/cpu/simd.hpp"

namespace hearth::detail::host {

/// to[j, i] = from[i, j] for `rows` by `columns` values of four bytes, in tiles of four by four.
template <class T>
  requires(sizeof(T) == 4)
void transpose(const T* from, Index from_step, T* to, Index to_step, Index rows, Index columns) {
  using S = Simd<T, 16>;
  using Vector = typename S::Vector;
  const auto copy_each = [&](Index i, Index last_row, Index first_column) {
    for (; i < last_row; ++i) {
      for (Index j = first_column; j < columns; ++j) to[j * to_step + i] = from[i * from_step + j];
    }
  };
  const Index whole_rows = rows - rows % 4;
  const Index whole_columns = columns - columns % 4;
  // Sixteen rows at a time, so that each line of the target is written whole while it is cached.
  for (Index band = 0; band < whole_rows; band += 16) {
    const Index band_end = band + 16 < whole_rows ? band + 16 : whole_rows;
    for (Index j = 0; j < whole_columns; j += 4) {
      for (Index i = band; i < band_end; i += 4) {
        Vector in[4];
        for (int r = 0; r < 4; ++r) in[r] = S::at(from + (i + r) * from_step + j);
        const Vector low01 = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
        const Vector low23 = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
        const Vector high01 = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
        const Vector high23 = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
        T* out = to + j * to_step + i;
        S::at(out) = __builtin_shufflevector(low01, low23, 0, 1, 4, 5);
        S::at(out + to_step) = __builtin_shufflevector(low01, low23, 2, 3, 6, 7);
        S::at(out + 2 * to_step) = __builtin_shufflevector(high01, high23, 0, 1, 4, 5);
        S::at(out + 3 * to_step) = __builtin_shufflevector(high01, high23, 2, 3, 6, 7);
      }
    }
    copy_each(band, band_end, whole_columns);
  }
  copy_each(whole_rows, rows, 0);
}

}  // namespace hearth::detail::host
