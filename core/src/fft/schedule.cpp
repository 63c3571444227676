#include "fft/schedule.hpp"

#include <algorithm>
#include <tuple>

#include "array/access.hpp"
#include "array/axes.hpp"
#include "array/capacity.hpp"
#include "array/layout.hpp"
#include "fft/across_ranks.hpp"

namespace hearth::detail::fourier {
namespace {

/// The part of an axis that the busiest rank holds in the default cut.
double largest_share(Index extent, int ranks) {
  return static_cast<double>(ceil_div(extent, ranks)) / static_cast<double>(extent);
}

/// A partition of `x` with whole lines for `step`, if there is one that keeps memory in proportion.
/// It spares later moves where it can: `home` is the result's split, and `later` the steps to come.
std::optional<Partition> with_whole_lines(const DNDarray& x, const Step& step,
                                          const std::vector<Step>& later, std::optional<int> home) {
  // Short of 2, which on two ranks would let one hold everything.
  constexpr double tolerated_excess = 1.75;
  const int ranks = x.comm().size();
  const double fair_share = tolerated_excess * largest_share(step.length, ranks);
  const auto is_fair = [&](int axis) { return largest_share(x.shape(axis), ranks) <= fair_share; };
  const auto merit = [&](int axis) {
    const bool is_done = std::ranges::find(later, axis, &Step::axis) == later.end();
    return std::tuple(is_fair(axis), axis == home, is_done, x.shape(axis));
  };
  std::optional<int> best;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (axis != step.axis && (!best || merit(axis) > merit(*best))) best = axis;
  }
  const bool is_small = x.size() / x.shape(step.axis) <= small_transform_limit() / step.length;
  if (!is_small && !(best && is_fair(*best))) return std::nullopt;
  return Partition(x.shape(), best, ranks);
}

DNDarray transform_shards(const char* op, DNDarray x, const Step& step) {
  Shape shape = x.shape();
  shape[step.axis] = step.out_extent();
  const Partition cut = partition_along(op, x, shape, step.axis);
  if (step.kind != Transform::to_real) check_capacity(op, cut, spectrum_dtype(x.dtype()), x);
  return {transform_lines(std::move(ArrayAccess::local(x)), step), cut, x.comm()};
}

}  // namespace

DNDarray run_steps(const char* op, DNDarray x, std::vector<Step> steps, const Partition& target) {
  while (!steps.empty()) {
    const auto delay = [&](const Step& step) {
      return std::tuple(step.kind != Transform::from_real, step.kind == Transform::to_real,
                        step.axis == x.split(), -step.axis);
    };
    const auto next = std::ranges::min_element(steps, {}, delay);
    const Step step = *next;
    steps.erase(next);

    if (step.axis == x.split() && x.comm().size() > 1) {
      const std::optional<Partition> dealt = with_whole_lines(x, step, steps, target.split());
      if (!dealt) {
        x = transform_across_ranks(op, std::move(x), step);
        continue;
      }
      x = redistribute(x, *dealt, op);
    }
    x = transform_shards(op, std::move(x), step);
  }
  return redistribute(x, target, op);
}

}  // namespace hearth::detail::fourier
