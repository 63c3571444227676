// Selection by a mask. Once the shards are runs of the masked axes' row order, each rank packs its
// own, and the pieces are then evened out.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/creation.hpp>
#include <hearth/core/selection.hpp>

#include "array/capacity.hpp"
#include "array/layout.hpp"
#include "array/selection.hpp"
#include "autograd/node.hpp"
#include "tensor/scatter_add.hpp"

namespace hearth {
namespace detail {
namespace {

DNDarray flattened(const DNDarray& mask) {
  return mask.reshape({mask.size()}, mask.split() ? std::optional(0) : std::nullopt);
}

/// Whether the shards' masked elements alternate in row order.
bool interleaves(const DNDarray& x, AxisRun axes) {
  return axes.holds(x.split()) && x.split() != axes.first;
}

/// What the mask chooses from this rank's shard of `x`, which does not interleave.
Compaction own_choice(const DNDarray& x, AxisRun axes, const DNDarray& mask) {
  const Partition cut =
      x.split() == axes.first ? x.partition().same_cut(mask.shape(), 0) : Partition(mask.shape());
  return Compaction(redistribute(mask, cut).local().to(x.device()));
}

DNDarray joined(const Tensor& piece, int axis, const Communicator& comm) {
  return asarray(piece, {.is_split = axis, .comm = comm});
}

}  // namespace

DNDarray take_masked(const DNDarray& x, AxisRun axes, const DNDarray& mask) {
  if (!x.split() && mask.split()) {
    const Partition cut = mask.partition().same_cut(x.shape(), axes.first + *mask.split());
    return take_masked(redistribute(x, cut), axes, mask);
  }
  if (interleaves(x, axes)) {
    return take_masked(x.reshape(axes.merged(x.shape()), axes.first), {axes.first},
                       flattened(mask));
  }
  const Compaction chosen = own_choice(x, axes, mask);
  const Tensor source = axes.merged(x.local());
  const Tensor piece = needs_recording(source) ? take_followed("index", source, chosen.positions(),
                                                               axes.first, Repeats::none)
                                               : chosen.select(source, axes.first);
  if (x.split() == axes.first) return joined(piece, axes.first, x.comm()).balance_();
  return {piece, axes.replaced(x.partition(), {chosen.count()}), x.comm()};
}

void put_masked(const DNDarray& x, AxisRun axes, const DNDarray& mask, const DNDarray& values) {
  const NoGrad no_grad;
  if (interleaves(x, axes)) {
    const DNDarray merged = x.reshape(axes.merged(x.shape()), axes.first);
    put_masked(merged, {axes.first}, flattened(mask), values);
    x.local().copy_(redistribute(merged.reshape(x.shape(), x.split()), x.partition()).local());
    return;
  }
  const Tensor positions = own_choice(x, axes, mask).positions();
  Partition cut;
  if (x.split() == axes.first) {
    const Partition pieces = joined(positions, 0, x.comm()).partition();
    cut = pieces.same_cut(axes.replaced(x.shape(), pieces.shape()), axes.first);
  } else {
    cut = axes.replaced(x.partition(), positions.shape());
  }
  const Tensor entries = redistribute(values, cut).local();
  axes.write_merged(x.local(), [&](const Tensor& target) {
    put_unchecked(target, positions, entries, axes.first, Repeats::none);
  });
}

}  // namespace detail

std::vector<DNDarray> nonzero(const DNDarray& x) {
  detail::check_has_axes("nonzero", x.shape());
  detail::check_dense_capacity("nonzero", x);
  const DNDarray mask = detail::flattened(x.astype(bool_));
  const Tensor own = detail::Compaction(mask.local()).positions();
  const Communicator& comm = x.comm();
  const DNDarray positions =
      mask.split() ? detail::joined(own + mask.partition().offset(comm.rank()), 0, comm).balance_()
                   : DNDarray(own, Partition(own.shape()), comm);
  std::vector<DNDarray> indices;
  for (Tensor& shard : detail::unravel(positions.local(), x.shape())) {
    indices.emplace_back(std::move(shard), positions.partition(), comm);
  }
  return indices;
}

DNDarray count_nonzero(const DNDarray& x, const Axes& axes, const ReduceOptions& options) {
  detail::checked_axes("count_nonzero", axes, x.ndim());
  detail::check_dense_capacity("count_nonzero", x);
  return sum(x.astype(bool_), axes, {.keepdims = options.keepdims});
}

}  // namespace hearth
