// Arrays that go through the entries of another in a ring, or more than once.

#include <algorithm>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/creation.hpp>
#include <hearth/core/manipulation.hpp>
#include <hearth/core/scans.hpp>
#include <hearth/core/selection.hpp>
#include <numeric>

#include "array/assemble.hpp"
#include "array/axes.hpp"
#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace {

using detail::checked_axis;
using detail::checked_size;
using detail::cycled;
using detail::fail;
using detail::wrapped;

/// Shifts the row order of a split array. In its matrix of bands that is a shift of the columns and
/// one of the rows, by one more for the columns that wrap; so four blocks move, each as a whole.
DNDarray roll_bands(const DNDarray& x, Index shift) {
  const Communicator& comm = x.comm();
  const Partition partition(x.shape(), x.split(), comm.size());
  detail::check_capacity("roll", partition, x.dtype(), x);
  const Partition from = detail::bands_of(x.partition());
  const Partition to = detail::bands_of(partition);
  const DNDarray source(x.local().detach().reshape(from.local_shape(comm.rank())), from, comm);
  const Tensor band = Tensor::empty(to.local_shape(comm.rank()), {x.dtype(), x.device()});
  const Index rows = to.shape()[0];
  const Index columns = to.shape()[1];
  for (const Index carry : {0, 1}) {
    for (const Index lap : {0, 1}) {
      detail::fetch_block(source, band, [&, own = detail::placement_of(to)](int rank) {
        detail::Block block = own(rank);
        block.origin[0] += lap * rows - shift / columns - carry;
        block.origin[1] += carry * columns - shift % columns;
        return block;
      });
    }
  }
  DNDarray result(band.reshape(partition.local_shape(comm.rank())), partition, comm);
  if (!detail::needs_recording(x.local())) return result;
  return detail::with_gradient("roll", result, x, [shift](const DNDarray& gradient) {
    return roll_bands(gradient, wrapped(-shift, gradient.size()));
  });
}

DNDarray roll_row_order(const DNDarray& x, Index shift) {
  if (x.size() == 0) return x.balance();
  shift = wrapped(shift, x.size());
  if (x.split()) return roll_bands(x, shift);
  return cycled("roll", ravel(x), 0, -shift, x.size()).reshape(x.shape());
}

void check_count(const char* op, Index count) {
  if (count < 0) fail<ValueError>("{}: a count cannot be negative, got {}", op, count);
}

/// Large enough for a size to be refused, without an overflow on the way.
constexpr Index too_many = Index{1} << 61;

/// For `length` entries of the result from `first` on, the entry that each repeats.
Tensor repeated_positions(const std::vector<Index>& counts, Index first, Index length) {
  Tensor positions = Tensor::empty({length}, {int64, cpu});
  auto* out = positions.data<Index>();
  Index begin = -first;
  for (Index entry = 0; begin < length; begin += counts[entry++]) {
    const Index end = std::min(begin + counts[entry], length);
    for (Index i = std::max<Index>(begin, 0); i < end; ++i) out[i] = entry;
  }
  return positions;
}

/// The same for all `total` entries, from int64 counts. Where each run starts it notes how far the
/// entry moves on, and then adds that up; so no rank needs all counts.
DNDarray repeated_positions(const DNDarray& counts, Index total, std::optional<int> split) {
  ArrayOptions options{.dtype = int64, .device = counts.device(), .comm = counts.comm()};
  const DNDarray entries = nonzero(counts)[0];
  const DNDarray advances = diff(entries, {.prepend = zeros({}, options)});
  const DNDarray starts = take(cumulative_sum(counts, 0, {.include_initial = true}), entries);
  options.split = split;
  const DNDarray steps = zeros({total}, options);
  steps[starts] = advances;
  return cumulative_sum(steps);
}

void check_one_count_each(Index counts, Index length) {
  if (counts != length)
    fail<ValueError>("repeat: got {} counts for an axis of length {}", counts, length);
}

/// Refuses negative counts, and gives `too_many` for a sum that could overflow.
Index total_of(const DNDarray& counts) {
  if (is_signed_integer(counts.dtype()) && counts.size() > 0)
    check_count("repeat", min(counts).item<Index>());
  const auto estimate = sum(counts, {}, {.dtype = float64}).item<double>();
  return estimate < static_cast<double>(too_many) ? sum(counts).item<Index>() : too_many;
}

}  // namespace

DNDarray roll(const DNDarray& x, Index shift, const Axes& axes) {
  if (axes.is_all()) return roll_row_order(x, shift);
  return roll(x, Shape::filled(axes.list().size(), shift), axes);
}

DNDarray roll(const DNDarray& x, const Shape& shifts, const Axes& axes) {
  if (shifts.size() != axes.list().size()) {
    fail<ValueError>("roll: the shifts {} need as many axes, got {}", shifts, axes.list());
  }
  // The shifts of an axis that is named twice add up, so that its elements still move once.
  std::vector<std::optional<Index>> totals(x.ndim());
  for (int k = 0; k < shifts.size(); ++k) {
    const int axis = checked_axis("roll", axes.list()[k], x.ndim());
    totals[axis] = totals[axis].value_or(0) + wrapped(shifts[k], std::max<Index>(x.shape(axis), 1));
  }
  DNDarray result = shifts.empty() ? x.copy() : x;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (totals[axis]) result = cycled("roll", result, axis, -*totals[axis], x.shape(axis));
  }
  return result;
}

DNDarray tile(const DNDarray& x, const Shape& repetitions) {
  Shape counts = repetitions;
  while (counts.size() < x.ndim()) counts.insert_at(0, 1);
  Shape shape = x.shape();
  while (shape.size() < counts.size()) shape.insert_at(0, 1);
  std::vector<int> axes;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    check_count("tile", counts[axis]);
    shape[axis] = checked_size("tile", {counts[axis], shape[axis]});
    if (counts[axis] != 1) axes.push_back(axis);
  }
  checked_size("tile", shape);

  DNDarray result = detail::with_new_axes(x, shape.size() - x.ndim(), 0);
  if (axes.empty()) return result.copy();
  // First what leaves nothing to copy, and then what sends, while the array is still small.
  std::stable_partition(axes.begin(), axes.end(), [&](int axis) { return result.split() == axis; });
  std::stable_partition(axes.begin(), axes.end(), [&](int axis) { return counts[axis] == 0; });
  for (const int axis : axes) result = cycled("tile", result, axis, 0, shape[axis]);
  return result;
}

DNDarray repeat(const DNDarray& x, Index count, std::optional<int> axis) {
  check_count("repeat", count);
  if (!axis) return repeat(ravel(x), count, 0);
  const int along = checked_axis("repeat", *axis, x.ndim());
  Shape shape = x.shape();
  shape[along] = checked_size("repeat", {shape[along], count});
  Partition partition = detail::partition_along("repeat", x, shape, along);
  if (x.split() == along) {
    Counts scaled = x.partition().counts();
    for (Index& entries : scaled) entries *= count;
    partition = Partition(shape, along, scaled);
  }
  detail::check_capacity("repeat", partition, x.dtype(), x);
  const Tensor single = expand_dims(x, along + 1).local();
  Shape stretched = single.shape();
  stretched[along + 1] = count;
  const Tensor copies = single.broadcast_to(stretched).clone();
  return {copies.reshape(partition.local_shape(x.comm().rank())), partition, x.comm()};
}

DNDarray repeat(const DNDarray& x, const std::vector<Index>& counts, std::optional<int> axis) {
  if (counts.size() == 1) return repeat(x, counts[0], axis);
  if (!axis) return repeat(ravel(x), counts, 0);
  const int along = checked_axis("repeat", *axis, x.ndim());
  check_one_count_each(std::ssize(counts), x.shape(along));
  Shape shape = x.shape();
  shape[along] = std::accumulate(counts.begin(), counts.end(), Index{0}, [&](Index sum, Index n) {
    check_count("repeat", n);
    return std::min(sum + std::min(n, too_many), too_many);
  });
  checked_size("repeat", shape);

  // Each rank lists the positions of its own part of the result only.
  const Communicator& comm = x.comm();
  const Partition cut({shape[along]}, x.split() == along ? std::optional(0) : std::nullopt,
                      comm.size());
  detail::check_capacity("repeat", cut, int64, cpu, comm);
  const detail::Block own = detail::placement_of(cut)(comm.rank());
  const DNDarray positions(repeated_positions(counts, own.origin[0], own.shape[0]), cut, comm);
  return take(x, positions, along);
}

DNDarray repeat(const DNDarray& x, const DNDarray& counts, std::optional<int> axis) {
  detail::check_same_ranks("repeat", x.comm(), counts.comm());
  if (!is_integer(counts.dtype()))
    fail<TypeError>("repeat: expected integer counts, got {}", counts.dtype());
  if (counts.ndim() > 1)
    fail<ValueError>("repeat: expected counts with one axis, got shape {}", counts.shape());
  if (counts.size() == 1) return repeat(x, total_of(counts), axis);
  if (!axis) return repeat(ravel(x), counts, 0);
  const int along = checked_axis("repeat", *axis, x.ndim());
  check_one_count_each(counts.size(), x.shape(along));
  Shape shape = x.shape();
  shape[along] = total_of(counts);
  checked_size("repeat", shape);

  const bool splits = x.split() ? x.split() == along : counts.split().has_value();
  const DNDarray wide = (splits ? counts : counts.resplit()).astype(int64).to(x.device());
  return take(x, repeated_positions(wide, shape[along], splits ? std::optional(0) : std::nullopt),
              along);
}

}  // namespace hearth
