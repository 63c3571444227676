// After a ReLU, half or more of the activations are zero, and so are their gradients. This product
// lists the others once, and multiplies only those by cached panels of the second operand.

#include <atomic>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/matmul_panels.hpp"
#include "backend/cpu/threads.hpp"

namespace hearth::detail::host {
namespace {

/// The shares of non-zeros at which the dense kernel catches up: sooner if panels are transposed.
constexpr double max_density = 0.72;
constexpr double max_density_transposing = 0.5;
/// AMX catches up at this part of those shares.
constexpr double share_beside_amx = 0.4;
constexpr Index vectors = 8;
/// Floats in a panel of `b`: half of the smallest first-level cache.
constexpr Index panel_size = 4096;
constexpr Index block_rows = 128;

/// 1 or 0. By its bits, so that a subnormal counts even where the processor flushes those.
unsigned non_zero(float x) { return (same_bits<std::uint32_t>(x) << 1U) != 0 ? 1 : 0; }

Index count_non_zeros(const Strided& x, Index rows, Index columns) {
  if (x.column_step != 1) return count_non_zeros(x.transposed(), columns, rows);
  Index count = 0;
  with_best_isa([&]<int>() {
    for (Index row = 0; row < rows; ++row) {
      const float* values = x.at(row, 0);
      unsigned in_row = 0;
      for (Index i = 0; i < columns; ++i) in_row += non_zero(values[i]);
      count += in_row;
    }
  });
  return count;
}

struct Term {
  float value;
  std::int32_t offset;  // Of its row in a panel.
};

template <int Bytes>
class SparseProduct {
 public:
  static constexpr Index width = vectors * Simd<float, Bytes>::lanes;
  static constexpr Index depth = panel_size / width;

  /// `terms` has room for one more than the non-zeros of `a`.
  SparseProduct(const Strided& b, const Strided& c, Index m, Index k, Term* terms, Index* starts)
      : b_(b), c_(c), m_(m), k_(k), terms_(terms), starts_(starts) {}

  /// Lists the non-zeros by block of `depth` columns, and within it by row.
  void list_terms(const Strided& a) const {
    alignas(64) float rows[line * depth];
    Index count = 0;
    Index* start = starts_;
    for (Index first = 0; first < k_; first += depth) {
      for (Index row = 0; row < m_; row += line) {
        const Index band = std::min(line, m_ - row);
        pack_panel<Bytes, depth>(a.from(row, first), band, std::min(depth, k_ - first), rows);
        for (Index r = 0; r < band; ++r) {
          *start++ = count;
          for (Index p = 0; p < depth; ++p) {
            terms_[count] = {rows[r * depth + p], static_cast<std::int32_t>(p * width)};
            count += non_zero(rows[r * depth + p]);
          }
        }
      }
    }
    *start = count;
  }

  /// Computes columns [begin, end). Returns false if `b` is not finite there, since 0 times such a
  /// value is NaN, and must not be left out.
  bool run(Index begin, Index end) const {
    alignas(64) float panel[panel_size];
    for (Index row = 0; row < m_; row += block_rows) {
      const Index rows = std::min(block_rows, m_ - row);
      for (Place place{0, begin}; place.first < k_ && place.column < end;) {
        const Index deep = std::min(depth, k_ - place.first);
        const Index wide = std::min(width, end - place.column);
        pack_panel<Bytes, width>(b_.from(place.first, place.column), deep, wide, panel);
        if (row == 0 && !is_finite(panel, deep)) return false;
        const Place next = after(place, begin, end);
        Prefetcher ahead = prefetcher(next, end, rows);
        const Index* starts = starts_ + place.first / depth * m_;
        for (Index i = row; i < row + rows; ++i) {
          ahead.advance();
          multiply_row(terms_ + starts[i], terms_ + starts[i + 1], panel, c_.at(i, place.column),
                       wide, place.first > 0);
        }
        place = next;
      }
    }
    return true;
  }

 private:
  using S = Simd<float, Bytes>;

  /// A panel's corner in `b`.
  struct Place {
    Index first, column;
  };

  /// Panels follow each other in the order of the memory of `b`.
  Place after(Place place, Index begin, Index end) const {
    if (b_.column_step == 1) {
      return place.column + width < end ? Place{place.first, place.column + width}
                                        : Place{place.first + depth, begin};
    }
    return place.first + depth < k_ ? Place{place.first + depth, place.column}
                                    : Place{0, place.column + width};
  }

  Prefetcher prefetcher(Place place, Index end, Index calls) const {
    const Index deep = std::min(depth, k_ - place.first);
    const Index wide = std::min(width, end - place.column);
    if (deep <= 0 || wide <= 0) return {};
    const float* corner = b_.at(place.first, place.column);
    return b_.column_step == 1 ? Prefetcher(corner, deep, b_.row_step, wide, calls)
                               : Prefetcher(corner, wide, b_.column_step, deep, calls);
  }

  static bool is_finite(const float* panel, Index rows) {
    typename S::Vector zeros[vectors] = {};
    for (Index row = 0; row < rows; ++row) {
#pragma GCC unroll 8
      for (Index v = 0; v < vectors; ++v)
        zeros[v] += S::at(panel + row * width + v * S::lanes) * 0.0F;
    }
    for (Index v = 1; v < vectors; ++v) zeros[0] += zeros[v];
    float total = 0;
    for (int lane = 0; lane < S::lanes; ++lane) total += zeros[0][lane];
    return total == 0;
  }

  void multiply_row(const Term* term, const Term* last, const float* panel, float* to,
                    Index columns, bool adds) const {
    for (Index i = 0; i < width; i += line) __builtin_prefetch(to + 4 * c_.row_step + i, 1, 2);
    typename S::Vector sums[vectors] = {};
    for (; term != last; ++term) {
      const float* row = panel + term->offset;
#pragma GCC unroll 8
      for (Index v = 0; v < vectors; ++v) sums[v] += term->value * S::at(row + v * S::lanes);
    }
    store_row<Bytes>(sums, to, columns, adds);
  }

  Strided b_, c_;
  Index m_, k_;
  Term* terms_;
  Index* starts_;
};

}  // namespace

bool sparse_product(const Multiplication& product, bool rivals_amx) {
  const Strided a = product.a, b = product.b, c = product.c;
  const Index m = product.m, n = product.n, k = product.k;
  // Listing the terms must be small beside the product, and panels must be used often enough.
  if (c.column_step != 1 || n < 512 || m < 32 || k < 32 || std::min(m, k) > 128) return false;
  const Index non_zeros = count_non_zeros(a, m, k);
  const double limit = (b.column_step == 1 ? max_density : max_density_transposing) *
                       (rivals_amx ? share_beside_amx : 1);
  if (static_cast<double>(non_zeros) > limit * static_cast<double>(m * k)) return false;

  const Buffer terms = scratch<Term>(non_zeros + 1);
  const Buffer starts = scratch<Index>(ceil_div(k, SparseProduct<64>::depth) * m + 1);
  const auto with_product = [&](const auto& use) {
    with_best_isa([&]<int Bytes>() {
      use(SparseProduct<Bytes>(b, c, m, k, terms.data<Term>(), starts.data<Index>()));
    });
  };
  with_product([&](const auto& kernel) { kernel.list_terms(a); });
  constexpr Index unit = SparseProduct<64>::width;
  std::atomic<bool> finite = true;
  parallel_for(ceil_div(n, unit), non_zeros * unit / 16, [&](Index begin, Index end) {
    with_product([&](const auto& kernel) {
      if (!kernel.run(begin * unit, std::min(end * unit, n))) finite = false;
    });
  });
  return finite;
}

}  // namespace hearth::detail::host
