#pragma once

// What our own float32 matrix products share.

#include <algorithm>

#include "backend/cpu/transpose.hpp"
#include "backend/kernel_calls.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {

inline constexpr Index line = cache_line / sizeof(float);

/// A matrix with one step of 1.
struct Strided {
  float* data;
  Index row_step, column_step;

  float* at(Index row, Index column) const { return data + row * row_step + column * column_step; }
  Strided from(Index row, Index column) const { return {at(row, column), row_step, column_step}; }
  Strided transposed() const { return {data, column_step, row_step}; }
};

inline Strided strided(const Matrix& x, Index entry) {
  const Strided by_rows{static_cast<float*>(x.data) + entry * x.batch_stride, x.leading, 1};
  return x.transposed ? by_rows.transposed() : by_rows;
}

/// c = a b, or c += a b, with a [m, k] and b [k, n].
struct Multiplication {
  Strided a, b, c;
  Index m, n, k;
  bool accumulates = false;

  Multiplication transposed() const {
    return {b.transposed(), a.transposed(), c.transposed(), n, m, k, accumulates};
  }
};

/// Walks over runs of memory, a few cache lines at a time.
class Prefetcher {
 public:
  Prefetcher() = default;
  /// Spreads the lines over `calls` calls of `advance`.
  Prefetcher(const float* first, Index runs, Index run_step, Index run_length, Index calls)
      : run_(first),
        runs_left_(runs),
        run_step_(run_step),
        run_length_(run_length),
        per_call_(ceil_div(runs * ceil_div(run_length, line), calls)) {}

  void advance() {
    for (Index i = 0; i < per_call_ && runs_left_ > 0; ++i) {
      __builtin_prefetch(run_ + done_, 0, 2);
      done_ += line;
      if (done_ < run_length_) continue;
      done_ = 0;
      run_ += run_step_;
      --runs_left_;
    }
  }

 private:
  const float* run_ = nullptr;
  Index runs_left_ = 0, run_step_ = 0, run_length_ = 0, per_call_ = 0, done_ = 0;
};

template <int Bytes>
void copy_floats(const float* from, Index count, float* to) {
  using S = Simd<float, Bytes>;
  Index i = 0;
  for (; i + S::lanes <= count; i += S::lanes) {
    typename S::Vector values = S::at(from + i);
    keep_in_register(values);  // Or this becomes a slow string move.
    S::at(to + i) = values;
  }
  for (; i < count; ++i) to[i] = from[i];
}

/// Copies `rows` by `columns` of `x` to a contiguous [rows, Width], padded with zeros.
template <int Bytes, Index Width>
void pack_panel(const Strided& x, Index rows, Index columns, float* to) {
  if (columns < Width) std::fill_n(to, rows * Width, 0.0F);
  if (x.column_step != 1) return transpose(x.data, x.column_step, to, Width, columns, rows);
  for (Index row = 0; row < rows; ++row)
    copy_floats<Bytes>(x.at(row, 0), columns, to + row * Width);
}

/// Writes, or adds, the first `columns` values of a row of vectors.
template <int Bytes, class Vector, std::size_t Count>
void store_row(const Vector (&sums)[Count], float* to, Index columns, bool adds) {
  using S = Simd<float, Bytes>;
  float edge[Count * S::lanes];
  const bool whole = columns == Count * S::lanes;
  float* target = whole ? to : edge;
#pragma GCC unroll 8
  for (std::size_t v = 0; v < Count; ++v) {
    S::at(target + v * S::lanes) = adds && whole ? S::at(to + v * S::lanes) + sums[v] : sums[v];
  }
  for (Index j = 0; !whole && j < columns; ++j) to[j] = edge[j] + (adds ? to[j] : 0);
}

/// Whether one matrix is too large for the cache, and one side short.
bool is_skinny(const Multiplication& product);
void skinny_product(const Multiplication& product);

/// Whether the libraries, or the matrix unit, would spend much of their time getting ready.
bool is_small(const Multiplication& product);
void small_product(const Multiplication& product);

/// Computes a skinny product from the non-zeros of `a`, if that is faster and gives the same.
/// Otherwise returns false, and `c` may hold anything.
bool sparse_product(const Multiplication& product, bool rivals_amx);

/// Whether this processor has a matrix unit, and that is the faster for these sizes.
bool suits_amx(Index m, Index n, Index k);
/// Returns false for values that are not finite, or too large for the unit. Then `c` may hold
/// anything, unless it `accumulates`.
bool amx_product(const Multiplication& given);

}  // namespace hearth::detail::host
