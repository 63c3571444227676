// Functions of neighbouring entries.

#include <algorithm>
#include <hearth/core/manipulation.hpp>

#include "array/assemble.hpp"
#include "array/axes.hpp"
#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace {

using detail::fail;
using detail::index_axis;

struct Windows {
  int axis;
  Index size;
  Index step;

  /// How many entries `count` windows cover, with any gaps between them.
  Index reach(Index count) const { return count > 0 ? (count - 1) * step + size : 0; }

  /// The first `count` windows of `x`, which may overlap in memory.
  Tensor view(const Tensor& x, Index count) const {
    Shape shape = x.shape();
    Shape strides = x.strides();
    shape[axis] = count;
    shape.push_back(size);
    strides.push_back(strides[axis]);
    strides[axis] *= step;
    return detail::strided_view(x, shape, strides);
  }
};

/// The entries under this rank's windows, which are cut as `partition`. Collective.
Tensor entries_under(const DNDarray& x, const Windows& windows, const Partition& partition) {
  const detail::Placement wanted = [shape = x.shape(), windows, partition](int rank) {
    detail::Block block{Shape::filled(shape.size(), 0), shape};
    block.origin[windows.axis] = partition.offset(rank) * windows.step;
    block.shape[windows.axis] = windows.reach(partition.count(rank));
    return block;
  };
  const Communicator& comm = x.comm();
  Tensor entries = Tensor::empty(wanted(comm.rank()).shape, {x.dtype(), x.device()});
  detail::fetch_block(x, entries, wanted);
  if (!detail::needs_recording(x.local())) return entries;
  const auto rule = [wanted, cut = x.partition(), comm](detail::BackwardContext& context) {
    const Tensor total = context.allocate_gradient(0).zero_();
    detail::add_block({total, cut, comm}, context.gradient, wanted);
    context.set_gradient(0, total);
  };
  detail::record_together("unfold", comm, {&entries, 1}, {&x.local(), 1}, rule);
  return entries;
}

detail::BackwardRule fold_windows(const Windows& windows, Index count) {
  return [windows, count](detail::BackwardContext& context) {
    Tensor total = context.allocate_gradient(0).zero_();
    const Tensor places = windows.view(total, count);
    // Runs of `step` entries do not overlap from one window to the next.
    for (Index first = 0; first < windows.size; first += windows.step) {
      const Index length = std::min(windows.step, windows.size - first);
      places.narrow(-1, first, length) += context.gradient.narrow(-1, first, length);
    }
    context.set_gradient(0, std::move(total));
  };
}

DNDarray with_ends(const DNDarray& x, int axis, const DiffOptions& options) {
  Shape entry = x.shape();
  entry[axis] = 1;
  std::vector<DNDarray> parts;
  const auto add = [&](const std::optional<DNDarray>& end) {
    if (end) parts.push_back(end->ndim() == 0 ? broadcast_to(*end, entry) : *end);
  };
  add(options.prepend);
  parts.push_back(x);
  add(options.append);
  return parts.size() == 1 ? x : detail::concatenate("diff", parts, axis);
}

}  // namespace

DNDarray unfold(const DNDarray& x, int axis, Index size, Index step) {
  axis = detail::checked_axis("unfold", axis, x.ndim());
  const Index extent = x.shape(axis);
  if (size < 1 || size > extent) {
    fail<ValueError>("unfold: a window along axis {} of shape {} holds 1 to {} entries, not {}",
                     axis, x.shape(), extent, size);
  }
  if (step < 1) fail<ValueError>("unfold: the step must be positive, got {}", step);
  // A longer step gives the same one window, and could overflow a stride.
  const Windows windows{axis, size, std::min(step, extent)};
  Shape shape = x.shape();
  shape[axis] = (extent - size) / step + 1;
  shape.push_back(size);
  const Partition partition = detail::partition_along("unfold", x, shape, axis);
  detail::check_capacity("unfold", partition, x.dtype(), x);
  const Tensor entries = x.split() == axis ? entries_under(x, windows, partition) : x.local();
  const Index count = partition.local_shape(x.comm().rank())[axis];
  const Tensor shard = windows.view(entries, count).clone();
  if (detail::needs_recording(entries)) {
    detail::record("unfold", shard, {entries}, fold_windows(windows, count));
  }
  return {shard, partition, x.comm()};
}

DNDarray diff(const DNDarray& x, const DiffOptions& options) {
  const int axis = detail::checked_axis("diff", options.axis, x.ndim());
  if (options.n < 0) fail<ValueError>("diff: n cannot be negative, got {}", options.n);
  if (options.n == 0) return x.copy();
  DNDarray result = with_ends(x, axis, options);
  // An empty axis stays so, but takes one round, so that the result is not the operand.
  const Index rounds = std::clamp<Index>(result.shape(axis), 1, options.n);
  for (Index round = 0; round < rounds; ++round) {
    const DNDarray later = index_axis(result, axis, Slice{1});
    const DNDarray earlier = index_axis(result, axis, Slice{.stop = -1});
    result = result.dtype() == bool_ ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace hearth
