// Float32 products on the matrix unit; amx_tiles.hpp has the arithmetic. A packed piece of one
// operand stays in the second-level cache, while strips of the other pass by it.

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/matmul_panels.hpp"

#if defined(__x86_64__) && defined(__linux__)

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <vector>

#include "backend/cpu/amx_tiles.hpp"
#include "backend/cpu/threads.hpp"
#include "base/settings.hpp"

namespace hearth::detail::host {
namespace {

using amx::packed_block;
using amx::side;

/// About half of the second-level cache.
constexpr Index blocks_in_piece = 160;
/// With fewer terms at a time, adding to the result costs more than a wider piece saves.
constexpr Index least_depth = 384;
constexpr Index most_depth = 1024;
constexpr Index most_band = 2048;

bool claim_matrix_unit() {
  if (best_vector_bytes() < 64 || integer_setting("HEARTH_AMX") == 0) return false;
  constexpr unsigned bfloat16_and_tiles = 1U << 22U | 1U << 24U;
  unsigned unused = 0, features = 0;
  __get_cpuid_count(7, 0, &unused, &unused, &unused, &features);
  if ((features & bfloat16_and_tiles) != bfloat16_and_tiles) return false;
  // Linux saves the tile registers only for a process that has asked.
  constexpr int request_permission = 0x1023, tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}

/// An operand, with its own axis first and the inner one second.
struct Operand {
  Strided x;
  Index extent;
  bool is_left;
};

/// Packs some rows and terms of an operand, in the order of its memory. In the result, the blocks
/// of a row of blocks follow each other.
class Packer {
 public:
  Packer(const Operand& from, Index row, Index rows, Index first, Index depth, float* to)
      : x_(from.x.from(row, first)),
        is_left_(from.is_left),
        rows_(rows),
        depth_(depth),
        panels_(ceil_div(rows, side)),
        steps_(ceil_div(depth, side)),
        to_(to) {}

  /// Does one of `calls` equal shares.
  void advance(Index calls) {
    for (credit_ += panels_ * steps_; credit_ >= calls; credit_ -= calls) pack_next();
  }

 private:
  void pack_next() {
    const Strided corner = x_.from(panel_ * side, step_ * side);
    const Index rows = std::min(side, rows_ - panel_ * side);
    const Index terms = std::min(side, depth_ - step_ * side);
    amx::pack_block(is_left_ ? corner : corner.transposed(), is_left_ ? rows : terms,
                    is_left_ ? terms : rows, is_left_,
                    to_ + (panel_ * steps_ + step_) * packed_block);
    const bool by_rows = x_.column_step == 1;
    Index& fast = by_rows ? step_ : panel_;
    if (++fast == (by_rows ? steps_ : panels_)) {
      fast = 0;
      ++(by_rows ? panel_ : step_);
    }
    // A block reads more rows at once than the processor follows by itself.
    if (panel_ == panels_ || step_ == steps_) return;
    Prefetcher(x_.at(panel_ * side, step_ * side), side, by_rows ? x_.row_step : x_.column_step,
               side, 1)
        .advance();
  }

  Strided x_;
  bool is_left_;
  Index rows_, depth_, panels_, steps_;
  float* to_;
  Index panel_ = 0, step_ = 0, credit_ = 0;
};

/// One thread's part of the work.
class Product {
 public:
  explicit Product(const Multiplication& problem)
      : problem_(problem),
        moving_{problem.a, problem.m, true},
        staying_{problem.b.transposed(), problem.n, false} {
    // The larger operand moves, unless the result is the largest: that is written along its rows.
    if (problem.n > problem.m && problem.k > problem.m) std::swap(moving_, staying_);
    // A strip that is read only once must come from memory in long runs.
    const bool lies_across = moving_.x.column_step != 1 && staying_.extent <= 256;
    // The wider a piece, the fewer times the strips come from memory.
    const Index fitting = blocks_in_piece * side * side / round_up(staying_.extent, side);
    const Index limit =
        lies_across ? 128 : std::clamp(fitting / side * side, least_depth, most_depth);
    depth_ = round_up(ceil_div(problem.k, ceil_div(problem.k, limit)), side);
    strip_ = lies_across ? 512 : side;
    const Index pieces = ceil_div(staying_.extent, blocks_in_piece / (depth_ / side) * side);
    piece_ = round_up(ceil_div(staying_.extent, pieces), side);
    keeps_strips_ = piece_ < staying_.extent;
    band_ = keeps_strips_
                ? round_up(ceil_div(moving_.extent, ceil_div(moving_.extent, most_band)), strip_)
                : moving_.extent;
    room_ = scratch<float>(packed_size(piece_) + packed_size(keeps_strips_ ? band_ : 2 * strip_));
  }

  /// Returns whether all sums were finite.
  bool run() {
    const amx::Tiles tiles;
    for (Index band = 0; band < moving_.extent; band += band_) {
      for (Index first = 0; first < problem_.k; first += depth_) {
        for (Index piece = 0; piece < staying_.extent; piece += piece_) {
          if (!pass_by(piece, band, first)) return false;
        }
      }
    }
    return true;
  }

 private:
  Index packed_size(Index rows) const {
    return ceil_div(rows, side) * (depth_ / side) * packed_block;
  }

  /// Multiplies a piece by the strips of a band, over the terms from `first` on.
  bool pass_by(Index piece, Index band, Index first) {
    const Index depth = std::min(depth_, problem_.k - first);
    const Index steps = ceil_div(depth, side);
    const Index piece_end = std::min(piece + piece_, staying_.extent);
    const Index band_end = std::min(band + band_, moving_.extent);
    float* const packed_piece = room_.data<float>();
    Packer(staying_, piece, piece_end - piece, first, depth, packed_piece).advance(1);
    const auto place_of = [&](Index strip) {
      const Index number = (strip - band) / strip_;
      return packed_piece + packed_size(piece_) +
             (keeps_strips_ ? number : number % 2) * packed_size(strip_);
    };
    const auto packer_of = [&](Index strip) {
      const Index rows = piece == 0 ? std::min(strip_, band_end - strip) : 0;
      return Packer(moving_, strip, rows, first, depth, place_of(strip));
    };
    packer_of(band).advance(1);
    amx::Floats::Vector zeros = {};
    for (Index strip = band; strip < band_end; strip += strip_) {
      const Index strip_end = std::min(strip + strip_, band_end);
      const Index calls =
          ceil_div(strip_end - strip, side) * ceil_div(piece_end - piece, side) * steps;
      // Between the products, whose unit would otherwise wait for it.
      Packer packer = packer_of(strip_end);
      const auto next = [&] { packer.advance(calls); };
      const float* packed_strip = place_of(strip);
      for (Index i = strip; i < strip_end; i += side) {
        for (Index j = piece; j < piece_end; j += side) {
          const float* own = packed_strip + (i - strip) / side * steps * packed_block;
          const float* other = packed_piece + (j - piece) / side * steps * packed_block;
          const bool adds = first > 0 || problem_.accumulates;
          moving_.is_left ? multiply_block(own, other, steps, i, j, adds, next, zeros)
                          : multiply_block(other, own, steps, j, i, adds, next, zeros);
        }
      }
    }
    for (int lane = 0; lane < line; ++lane) {
      if (zeros[lane] != 0) return false;
    }
    return true;
  }

  /// Calls `next` at each step. `zeros` turns NaN where a sum is not finite.
  void multiply_block(const float* left, const float* right, Index steps, Index row, Index column,
                      bool adds, const auto& next, amx::Floats::Vector& zeros) const {
    using S = amx::Floats;
    const Index rows = std::min(side, problem_.m - row);
    const Index columns = std::min(side, problem_.n - column);
    const Strided c = problem_.c.from(row, column);
    Prefetcher target(c.data, rows, c.row_step, side, steps);
    amx::Tiles::clear_sums();
    for (Index step = 0; step < steps; ++step) {
      next();
      target.advance();
      amx::Tiles::add_product(left + step * packed_block, right + step * packed_block);
    }
    alignas(64) float sums[side * side];
    amx::Tiles::store_sums(sums);
    constexpr float scale = 1 / (amx::lift * amx::lift);
    for (Index r = 0; r < rows; ++r) {
      const S::Vector values[] = {S::at(sums + r * side) * scale,
                                  S::at(sums + r * side + line) * scale};
      zeros += (values[0] + values[1]) * 0.0F;
      store_row<64>(values, c.at(r, 0), columns, adds);
    }
  }

  Multiplication problem_;
  Operand moving_, staying_;
  Index depth_ = 0;  ///< The terms that are summed before the result is touched.
  Index piece_ = 0;  ///< The rows of the staying operand that are packed at a time.
  Index strip_ = 0;  ///< The same of the moving one.
  Index band_ = 0;   ///< The rows of the moving operand that meet all pieces before the next do.
  bool keeps_strips_ = false;
  Buffer room_;
};

/// Cuts the result into a grid of parts that are as square as can be, since each packs its own.
std::vector<Product> share_among_threads(const Multiplication& whole) {
  const int threads = threads_for(whole.m * whole.n * whole.k / 64);
  Index rows = round_up(whole.m, side), columns = round_up(whole.n, side);
  const auto cost = [](Index m, Index n) { return (m + side) * (n + side); };
  for (int down = 1; down <= threads; ++down) {
    const Index m = round_up(ceil_div(whole.m, down), side);
    const Index n = round_up(ceil_div(whole.n, threads / down), side);
    if (cost(m, n) < cost(rows, columns)) std::tie(rows, columns) = std::pair(m, n);
  }
  std::vector<Product> parts;
  for (Index i = 0; i < whole.m; i += rows) {
    for (Index j = 0; j < whole.n; j += columns) {
      parts.emplace_back(Multiplication{whole.a.from(i, 0), whole.b.from(0, j), whole.c.from(i, j),
                                        std::min(rows, whole.m - i), std::min(columns, whole.n - j),
                                        whole.k, whole.accumulates});
    }
  }
  return parts;
}

bool multiply(const Multiplication& problem) {
  std::vector<Product> parts = share_among_threads(problem);
  std::atomic<bool> finite = true;
  parallel(static_cast<int>(parts.size()), [&](int part) {
    with_avx512([&]<int>() {
      if (!parts[part].run()) finite = false;
    });
  });
  return finite;
}

/// Whether no sum of products of such values can overflow in the unit.
bool is_moderate(const Strided& x, Index rows, Index columns) {
  if (x.column_step != 1) return is_moderate(x.transposed(), columns, rows);
  std::atomic<bool> moderate = true;
  parallel_for(rows, columns, [&](Index begin, Index end) {
    with_avx512([&]<int>() {
      unsigned outliers = 0;
      for (Index row = begin; row < end; ++row) {
        const float* values = x.at(row, 0);
        for (Index i = 0; i < columns; ++i) outliers |= std::abs(values[i]) < 0x1p34F ? 0U : 1U;
      }
      if (outliers != 0) moderate = false;
    });
  });
  return moderate;
}

}  // namespace

bool suits_amx(Index m, Index n, Index k) {
  static const bool granted = claim_matrix_unit();
  constexpr double least_work = 64 * 64 * 64, most_padding = 1.5;
  const auto work = [](Index rows, Index columns, Index terms) {
    return static_cast<double>(rows * columns) * static_cast<double>(terms);
  };
  return granted && work(m, n, k) >= least_work &&
         work(round_up(m, side), round_up(n, side), round_up(k, side)) <=
             most_padding * work(m, n, k);
}

bool amx_product(const Multiplication& given) {
  Multiplication problem = given.c.column_step == 1 ? given : given.transposed();
  const auto [a, b, c, m, n, k, accumulates] = problem;
  // A failure could not be undone.
  if (accumulates) return is_moderate(a, m, k) && is_moderate(b, k, n) && multiply(problem);
  const bool turns = (n > m ? b : a).column_step != 1 && 4 * std::min(m, n) <= k;
  if (!turns) return multiply(problem);
  // Transposing the small result is cheaper than transposing the large operand.
  const Buffer buffer = scratch<float>(m * n);
  problem.c = {buffer.data<float>(), 1, m};
  if (!multiply(problem.transposed())) return false;
  transpose(problem.c.data, m, c.data, c.row_step, n, m);
  return true;
}

}  // namespace hearth::detail::host

#else

bool hearth::detail::host::suits_amx(Index /*m*/, Index /*n*/, Index /*k*/) { return false; }
bool hearth::detail::host::amx_product(const Multiplication& /*given*/) { return false; }

#endif
