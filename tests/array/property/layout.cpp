// Changes of the cut, halos and kernels on shards.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/creation.hpp>
#include <hearth/core/halo.hpp>
#include <hearth/core/shards.hpp>

#include "array/property/functions.hpp"

namespace hearth::test::property {
namespace {

/// The values stay, and lie as `cut` says.
void check_move(Case& c, const std::string& call, const Operand& x, const Partition& cut,
                const std::function<DNDarray()>& work) {
  Case::check_cut(c.check(call, work, [&] { return x.value; }), cut);
}

void change_split(Case& c) {
  const Operand& x = c.subject();
  const Shape& shape = x.value.shape;
  const int ranks = x.array.comm().size();
  const std::optional<int> axis = c.axis_or_none(shape.size());
  switch (c.below(5)) {
    case 0:
      return check_move(c, "balance()", x, {shape, x.array.split(), ranks},
                        [&] { return balance(x.array); });
    case 1:
      return check_move(c, "gather()", x, Partition(shape), [&] {
        return DNDarray(gather(x.array), Partition(shape), x.array.comm());
      });
    case 2:
      return check_move(c, fmt::format("resplit_({})", text(axis)), x, {shape, axis, ranks},
                        [&] { return DNDarray(x.array).resplit_(axis); });
    default:
      return check_move(c, fmt::format("resplit({})", text(axis)), x, {shape, axis, ranks},
                        [&] { return resplit(x.array, axis); });
  }
}

void change_counts(Case& c) {
  const Operand& x = c.subject(1);
  const Shape& shape = x.value.shape;
  const int ranks = x.array.comm().size();
  const int axis = c.axis(shape.size());
  Draws own(c.bits());
  if (const auto split = x.array.split(); c.one_in(3) && split) {
    const auto rank = static_cast<int>(own.below(ranks));
    Counts counts(ranks);
    counts[rank] = shape[*split];
    return check_move(c, fmt::format("collect({})", rank), x, {shape, *split, counts},
                      [&] { return collect(x.array, rank); });
  }
  const Counts counts = some_counts(own, shape[from_front(axis, shape.size())], ranks);
  check_move(c, fmt::format("redistribute({}, axis {})", Shape(counts.begin(), counts.end()), axis),
             x, {shape, axis, counts}, [&] { return redistribute(x.array, counts, axis); });
}

/// Joins every rank's shard with its halo.
void exchange_halos(Case& c) {
  const Operand& x = c.subject(1);
  const Partition& cut = x.array.partition();
  const int axis = cut.split().value_or(0);
  const Index extent = x.value.shape[axis];
  const bool periodic = c.one_in(2);
  const Index width = c.between(0, periodic ? std::min<Index>(extent, 4) : 4);
  std::vector<Index> entries;
  for (int rank = 0; rank < x.array.comm().size(); ++rank) {
    const Index begin = cut.split() ? cut.offset(rank) : 0;
    for (Index i = begin - width; i < begin + cut.local_shape(rank)[axis] + width; ++i) {
      if (periodic || (i >= 0 && i < extent)) entries.push_back(modulo(i, extent));
    }
  }
  c.check(
      fmt::format("halo({}, periodic {})", width, periodic),
      [&] {
        return asarray(halo(x.array, width, {periodic}).around(x.array.local()),
                       {.is_split = axis});
      },
      [&] {
        return picked(x.value, axis, std::ssize(entries), [&](Index i) { return entries[i]; });
      });
}

void run_kernel(Case& c) {
  const Operand& x = c.subject();
  const Operand& other = c.operand(c.narrower(x.value.shape), x.value.dtype);
  const auto result = c.check(
      "map_blocks(add)",
      [&] {
        return map_blocks([](const Tensor& a, const Tensor& b) { return a + b; }, x.array,
                          other.array);
      },
      [&] { return evaluate(function_named("add"), {x.value}, {other.value}); });
  Case::check_cut(result, x.array.partition());
}

}  // namespace

Operations layout_operations() {
  return {change_split,  change_split,   change_split, change_counts,
          change_counts, exchange_halos, run_kernel};
}

}  // namespace hearth::test::property
