// Float32 products with one short side, as a linear layer has at a small batch. The large matrix is
// used only a few times an element, so the libraries spend as long packing it, and waiting for it,
// as multiplying. Here it is broadcast from where it lies, and fetched one step ahead. Products
// that are small all round gain likewise.

#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/matmul_panels.hpp"
#include "backend/cpu/threads.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

constexpr int tile_rows = 6;
constexpr Index widest_panel = 32;
/// The columns of `a` that are copied at a time when it is stored by columns. The extra line keeps
/// the copy's rows in different cache sets.
constexpr Index strip_rows = 192;
constexpr Index strip_step = strip_rows + line;
/// Floats in a packed block of `b`, which stays in the second-level cache.
constexpr Index packed_size = 65536;
constexpr Index max_strip_depth = 128;

/// The floats that a thread needs for its block of `b`, and then for its strip of `a`.
Index packed_floats(Index n, Index k) {
  return std::min(packed_size, round_up(n, widest_panel) * k);
}
Index strip_floats(const Strided& a, Index k) {
  return a.column_step == 1 ? 0 : std::min(max_strip_depth, k) * strip_step;
}

/// c = a b for one thread's rows. Vector lanes run along the columns of `b` and `c`.
template <int Bytes>
class Product {
 public:
  Product(Strided a, Strided b, Strided c, Index m, Index n, Index k, float* scratch)
      : a_(a),
        b_(b),
        c_(c),
        m_(m),
        n_(n),
        k_(k),
        packed_(scratch),
        strip_(scratch + packed_floats(n, k)) {}

  void run() {
    const Index most_depth = std::min(a_.column_step == 1 ? 1024 : max_strip_depth, k_);
    const Index width = packed_size / most_depth / panel * panel;
    for (column_ = 0; column_ < n_; column_ += width) {
      columns_ = std::min(width, n_ - column_);
      for (first_ = 0; first_ < k_; first_ += most_depth) {
        depth_ = std::min(most_depth, k_ - first_);
        pack_b();
        a_.column_step == 1 ? run_in_place() : run_by_strips();
      }
    }
  }

 private:
  using S = Simd<float, Bytes>;
  static constexpr Index panel = 2 * S::lanes;
  static constexpr Index chunk = 32;  // Steps between prefetches.

  Index calls_per_tile() const { return ceil_div(columns_, panel) * ceil_div(depth_, chunk); }

  void pack_b() const {
    for (Index j = 0; j < columns_; j += panel) {
      pack_panel<Bytes, panel>(b_.from(first_, column_ + j), depth_, std::min(panel, columns_ - j),
                               packed_ + j * depth_);
    }
  }

  void run_in_place() const {
    for (Index i = 0; i < m_; i += tile_rows) {
      Prefetcher next(a_.at(i + tile_rows, first_), std::min<Index>(tile_rows, m_ - i - tile_rows),
                      a_.row_step, depth_, calls_per_tile());
      multiply_rows<1>(a_.at(i, first_), a_.row_step, i, next);
    }
  }

  void run_by_strips() const {
    for (Index i = 0; i < m_; i += strip_rows) {
      const Index rows = std::min(strip_rows, m_ - i);
      for (Index p = 0; p < depth_; ++p)
        copy_floats<Bytes>(a_.at(i, first_ + p), rows, strip_ + p * strip_step);
      const bool wraps = i + rows == m_;
      const Index next_row = wraps ? 0 : i + rows;
      const Index next_first = wraps ? first_ + depth_ : first_;
      Prefetcher next(a_.at(next_row, next_first), std::min(depth_, k_ - next_first),
                      a_.column_step, std::min(strip_rows, m_ - next_row),
                      calls_per_tile() * ceil_div(rows, tile_rows));
      for (Index r = 0; r < rows; r += tile_rows)
        multiply_rows<strip_step>(strip_ + r, 1, i + r, next);
    }
  }

  /// Computes a tile's rows of `c` from `row` on. In `a`, consecutive terms are `Step` apart.
  template <Index Step>
  void multiply_rows(const float* a, Index row_step, Index row, Prefetcher& next) const {
    const Index rows = std::min<Index>(tile_rows, m_ - row);
    const float* from[tile_rows];
    for (int r = 0; r < tile_rows; ++r) from[r] = a + std::min<Index>(r, rows - 1) * row_step;
    for (Index j = 0; j < columns_; j += panel) {
      float* to = c_.at(row, column_ + j);
      for (int r = 0; r < tile_rows; ++r) {
        for (Index ahead = 0; ahead < panel; ahead += line) {
          __builtin_prefetch(to + (r + tile_rows) * c_.row_step + ahead, 1, 2);
        }
      }
      typename S::Vector sums[tile_rows][2] = {};
      const float* b = packed_ + j * depth_;
      for (Index start = 0; start < depth_; start += chunk) {
        next.advance();
        const Index stop = std::min(start + chunk, depth_);
        for (Index p = start; p < stop; ++p) {
          const typename S::Vector left = S::at(b + p * panel);
          const typename S::Vector right = S::at(b + p * panel + S::lanes);
#pragma GCC unroll 6
          for (int r = 0; r < tile_rows; ++r) {
            sums[r][0] += from[r][p * Step] * left;
            sums[r][1] += from[r][p * Step] * right;
          }
        }
      }
#pragma GCC unroll 6
      for (int r = 0; r < tile_rows; ++r) {
        if (r < rows)
          store_row<Bytes>(sums[r], to + r * c_.row_step, std::min(panel, columns_ - j),
                           first_ > 0);
      }
    }
  }

  Strided a_, b_, c_;
  Index m_, n_, k_;
  float* packed_;
  float* strip_;
  Index column_ = 0, columns_ = 0, first_ = 0, depth_ = 0;  // The current block of `b`.
};

/// Whether to compute c' = b' a'. The large operand goes on the left; if that is `c`, its rows do.
bool flips(const Multiplication& product) {
  return product.k <= std::min(product.m, product.n) ? product.c.column_step != 1
                                                     : product.n > product.m;
}

/// Roughly, in multiply-adds. Tiles are whole, and each element that is moved costs a few.
Index cost_of(const Multiplication& product) {
  const auto [a, b, c, m, n, k, accumulates] = product;
  constexpr Index copying = 4, turning = 16;
  return round_up(m, tile_rows) * round_up(n, widest_panel) * k +
         (b.column_step == 1 ? copying : turning) * k * n +
         (c.column_step == 1 ? 0 : turning * m * n);
}

Multiplication cheaper_form(const Multiplication& product) {
  return cost_of(product.transposed()) < cost_of(product) ? product.transposed() : product;
}

/// Each thread packs its own copy of what it needs of `b`. So they share the columns, unless `a` is
/// too large for each to read.
void multiply(const Multiplication& product, bool is_cached) {
  const Strided a = product.a, b = product.b, c = product.c;
  const Index m = product.m, n = product.n, k = product.k;
  const int parts = threads_for(m * n * k / 16);
  const bool shares_columns = is_cached && n >= parts * widest_panel;
  const Index share = shares_columns ? round_up(ceil_div(n, parts), widest_panel)
                                     : round_up(ceil_div(m, parts), tile_rows);
  const bool by_rows = c.column_step == 1;
  const Index scratch_size = packed_floats(n, k) + strip_floats(a, k);
  const Buffer buffer = scratch<float>(parts * scratch_size + (by_rows ? 0 : m * n));
  const Strided result = by_rows ? c : Strided{buffer.data<float>() + parts * scratch_size, n, 1};
  parallel(parts, [&](int part) {
    const Index row = shares_columns ? 0 : part * share;
    const Index column = shares_columns ? part * share : 0;
    const Index rows = shares_columns ? m : std::min(share, m - row);
    const Index columns = shares_columns ? std::min(share, n - column) : n;
    if (rows <= 0 || columns <= 0) return;
    with_best_isa([&]<int Bytes>() {
      Product<Bytes>(a.from(row, 0), b.from(0, column), result.from(row, column), rows, columns, k,
                     buffer.data<float>() + part * scratch_size)
          .run();
    });
    if (by_rows) return;
    transpose(result.at(row, column), n, c.at(row, column), c.column_step, rows, columns);
  });
}

}  // namespace

bool is_skinny(const Multiplication& product) {
  const auto [a, b, c, m, n, k, accumulates] = flips(product) ? product.transposed() : product;
  const Index shortest = std::min({m, n, k});
  return !accumulates && shortest <= 128 && n >= 12 && m * n * k / shortest >= 131072 &&
         m >= strip_rows * get_num_threads();
}

bool is_small(const Multiplication& product) {
  constexpr Index most_for_a_thread = Index{1} << 22, costs_like_a_call = Index{1} << 17;
  const Index work = product.m * product.n * product.k;
  if (product.accumulates || std::min({product.m, product.n, product.k}) < 8) return false;
  return work <= most_for_a_thread * get_num_threads() &&
         cost_of(cheaper_form(product)) <= work + work / 2 + costs_like_a_call;
}

void small_product(const Multiplication& product) { multiply(cheaper_form(product), true); }

void skinny_product(const Multiplication& product) {
  multiply(flips(product) ? product.transposed() : product, false);
}

}  // namespace hearth::detail::host
