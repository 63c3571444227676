#include "cluster/seeding.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/random.hpp>
#include <hearth/core/scans.hpp>
#include <hearth/core/sorting.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <unordered_set>

#include "samples.hpp"

namespace hearth::detail {
namespace {

std::vector<double> draw_fractions(Index count, const DNDarray& rows) {
  return random::rand({count}, {.dtype = float64, .device = cpu, .comm = rows.comm()})
      .tolist<double>();
}

/// The integer in [0, limit) that a fraction in [0, 1) stands for.
Index scaled(double fraction, Index limit) {
  return std::min(limit - 1, static_cast<Index>(fraction * static_cast<double>(limit)));
}

/// Turns distances into integers, whose sums do not depend on their order.
struct Weigher {
  double largest;
  double top_weight;

  /// Each distance counts for at most that of the same row in `limits`.
  Tensor operator()(const Tensor& distances, const Tensor& limits) const {
    const auto weigh = [&](auto distance, auto limit) {
      return (minimum(distance, limit).astype(float64) / largest * top_weight).astype(int64);
    };
    return fuse(weigh, distances, limits);
  }
};

/// A row for each fraction, with chances in proportion to the weights.
Tensor draw_rows(const DNDarray& rows, const Tensor& weights, std::span<const double> fractions) {
  const DNDarray running = cumulative_sum(cut_like_rows(weights, rows));
  const auto total = running[-1].item<Index>();
  std::vector<Index> targets;
  for (const double fraction : fractions) targets.push_back(scaled(fraction, total));
  const Tensor wanted = Tensor::from_vector(targets, std::nullopt, {.device = rows.device()});
  const DNDarray places = searchsorted(running, replicated(wanted, rows), {.side = Side::right});
  return gather(take(rows, places));
}

}  // namespace

Tensor random_centers(const DNDarray& rows, Index count) {
  // Floyd's sampling without replacement.
  std::unordered_set<Index> taken;
  std::vector<Index> places;
  Index last = rows.shape(0) - count;
  for (const double fraction : draw_fractions(count, rows)) {
    const Index place = scaled(fraction, last + 1);
    places.push_back(taken.contains(place) ? last : place);
    taken.insert(places.back());
    ++last;
  }
  return gather(take(rows, places));
}

Tensor spread_out_centers(const char* op, const DNDarray& rows, Index count, Norm norm) {
  const Index trials = 2 + static_cast<Index>(std::log(static_cast<double>(count)));
  const std::vector<double> fractions = draw_fractions(count * trials, rows);
  const auto row_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(rows.shape(0))));

  const Tensor first = gather(take(rows, std::vector{scaled(fractions[0], rows.shape(0))}));
  // Those that are not replaced, as there are too few distinct points, repeat the first.
  Tensor centers = first.broadcast_to({count, rows.shape(1)}).clone();
  Tensor nearest = pairwise(first, rows.local(), norm)[0];
  for (Index next = 1; next < count; ++next) {
    const auto largest = max(cut_like_rows(nearest, rows)).item<double>();
    check_no_overflow(op, largest, rows.dtype());
    if (largest == 0) break;
    const Weigher weigh{largest, std::ldexp(1.0, 62 - row_bits)};
    const Tensor candidates = draw_rows(rows, weigh(nearest, nearest),
                                        std::span(fractions).subspan(next * trials, trials));
    const Tensor distances = pairwise(candidates, rows.local(), norm);
    const Tensor potentials = sum(weigh(distances, nearest), 1);
    if (rows.split()) rows.comm().allreduce(potentials);
    const auto best = argmin(potentials).item<Index>();
    centers[next] = candidates[best];
    nearest = minimum(std::move(nearest), distances[best]);
  }
  return centers;
}

}  // namespace hearth::detail
