#pragma once

// A reducer folds a block of rows in vector lanes, one lane a column, and then merges each lane's
// result into a wider State. Rounding errors so grow with the block, not with the whole length.
// One that keeps much for each lane takes several `rows_together`, to load and store that less
// often.

#include <hearth/core/shape.hpp>

#include "backend/portable/binary_ops.hpp"

namespace hearth::detail::host {

inline constexpr Index max_lanes = 2560;

template <class T, class Combine>
struct Fold {
  using Value = T;
  using State = std::conditional_t<ops::is_same<T, float>, double, T>;
  static constexpr int rows_together = 1;

  void start(Index lane, T x) { folded[lane] = x; }
  void add(Index lane, T x, int /*row*/) { folded[lane] = Combine::apply(folded[lane], x); }
  State finish(Index lane, Index /*rows*/, Index /*first*/, Index /*step*/) const {
    return folded[lane];
  }
  static State merge(State a, State b) { return Combine::apply(a, b); }

  T folded[max_lanes];
};

template <class T, bool Largest>
struct ArgExtreme {
  using Value = T;
  struct State {
    T value;
    Index position;
  };
  static constexpr int rows_together = 4;

  static bool beats(T a, T b) { return ((Largest ? a > b : a < b) | ((a != a) & (b == b))) != 0; }

  void start(Index lane, T x) {
    best[lane] = x;
    best_row[lane] = 0;
  }
  void add(Index lane, T x, int row) {
    const T old = best[lane];
    const int old_row = best_row[lane];
    const bool better = beats(x, old);
    best[lane] = better ? x : old;
    best_row[lane] = better ? row : old_row;
  }
  /// The lane's row r is position `first + r * step`.
  State finish(Index lane, Index /*rows*/, Index first, Index step) const {
    return {best[lane], first + best_row[lane] * step};
  }
  static State merge(State a, State b) {
    return beats(b.value, a.value) || (!beats(a.value, b.value) && b.position < a.position) ? b : a;
  }

  T best[max_lanes];
  int best_row[max_lanes];
};

/// Sums around each block's first value, and merges blocks as Chan, Golub and LeVeque do.
template <class T>
struct Moments {
  using Value = T;
  /// The mean is `shift + offset`: apart, so that a large one costs the gap between two no bits.
  struct State {
    double count, shift, offset, squares;
  };
  static constexpr int rows_together = 4;

  void start(Index lane, T x) {
    shift[lane] = x;
    sum[lane] = squares[lane] = x - x;  // NaN if x is not finite.
  }
  void add(Index lane, T x, int /*row*/) {
    const double deviation = static_cast<double>(x) - shift[lane];
    sum[lane] += deviation;
    squares[lane] += deviation * deviation;
  }
  State finish(Index lane, Index rows, Index /*first*/, Index /*step*/) const {
    const auto count = static_cast<double>(rows);
    const double offset = sum[lane] / count;
    const double spread = squares[lane] - sum[lane] * offset;
    return {count, shift[lane], offset, spread < 0 ? 0 : spread};
  }
  static State merge(State a, State b) {
    const double count = a.count + b.count;
    const double gap = (b.shift - a.shift) + (b.offset - a.offset);
    const double share = b.count / count;
    return {count, a.shift, a.offset + gap * share,
            a.squares + b.squares + gap * gap * a.count * share};
  }

  T shift[max_lanes];
  double sum[max_lanes];
  double squares[max_lanes];
};

}  // namespace hearth::detail::host
