// A reshape keeps the row order of the elements. Seen as a matrix whose rows start at the split
// axis, an array is cut into bands of columns; so elements go from the bands of the source to runs
// of the row order, and from those to the bands of the result. No rank holds more than its share.

#include <algorithm>
#include <array>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/manipulation.hpp>

#include "array/access.hpp"
#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::Block;

Index product_of(const Shape& shape, int begin, int end) {
  return detail::product(Shape(shape.begin() + begin, shape.begin() + end));
}

/// A split array as that matrix.
struct Bands {
  explicit Bands(const Partition& partition)
      : cut(detail::bands_of(partition)), rows(cut.shape()[0]), columns(cut.shape()[1]) {}

  Partition cut;
  Index rows;
  Index columns;
};

/// A run of a matrix's row order is the end of a row, some whole rows and the start of a row.
constexpr int blocks_in_run = 3;

Block block_of_run(const Partition& runs, int rank, Index columns, int which) {
  const Index begin = runs.offset(rank);
  const Index end = begin + runs.count(rank);
  const Index body = std::min(detail::round_up(begin, columns), end);
  const std::array<Index, 4> edges{begin, body, std::max(body, end - end % columns), end};
  const Index length = edges[which + 1] - edges[which];
  return {{edges[which] / columns, edges[which] % columns},
          which == 1 ? Shape{length / columns, columns} : Shape{1, length}};
}

enum class Towards : std::uint8_t { runs, bands };

/// `band` is this rank's part of the matrix, and the contiguous `run` its part of the row order.
void move_between(const Communicator& comm, const Bands& bands, const Tensor& band,
                  const Partition& runs, const Tensor& run, Towards direction) {
  const detail::Placement in_bands = detail::placement_of(bands.cut);
  for (int which = 0; which < blocks_in_run; ++which) {
    const detail::Placement in_runs = [&](int rank) {
      return block_of_run(runs, rank, bands.columns, which);
    };
    const Block own = in_runs(comm.rank());
    const Index first = own.origin[0] * bands.columns + own.origin[1] - runs.offset(comm.rank());
    const Tensor part = detail::strided_view(run, own.shape, {own.shape[1], 1}, first);
    if (direction == Towards::runs) {
      detail::transfer(comm, band, in_bands, part, in_runs);
    } else {
      detail::transfer(comm, part, in_runs, band, in_bands);
    }
  }
}

/// Fills the contiguous `shard`.
void move_elements(const DNDarray& x, const Bands& from, const Tensor& shard, const Bands& to) {
  const Communicator& comm = x.comm();
  const Tensor source = x.local().detach().reshape(from.cut.local_shape(comm.rank()));
  const Tensor target = shard.reshape(to.cut.local_shape(comm.rank()));
  // The bands of a single row are runs already.
  if (from.rows == 1) {
    move_between(comm, to, target, from.cut, source.contiguous(), Towards::bands);
  } else if (to.rows == 1) {
    move_between(comm, from, source, to.cut, target, Towards::runs);
  } else {
    const Partition runs({x.size()}, 0, comm.size());
    const Tensor run = Tensor::empty(runs.local_shape(comm.rank()), {x.dtype(), x.device()});
    move_between(comm, from, source, runs, run, Towards::runs);
    move_between(comm, to, target, runs, run, Towards::bands);
  }
}

/// The axis of `to` that is axis `split` of `from`, perhaps merged with later ones.
std::optional<int> surviving_axis(const Shape& from, int split, const Shape& to) {
  const Index rows = product_of(from, 0, split);
  const Index extent = from[split];
  for (int axis = 0; axis < to.size(); ++axis) {
    const bool whole = to[axis] == extent || (extent > 1 && to[axis] % extent == 0);
    if (whole && product_of(to, 0, axis) == rows) return axis;
  }
  return std::nullopt;
}

/// Whether each entry of `axis` starts where the one before it would go on. Unlike a Tensor's
/// reshape, this asks it of a single entry too, since on fewer ranks the shard would have more.
bool runs_on(const Tensor& shard, int axis) {
  for (int inner = axis + 1; inner < shard.ndim(); ++inner) {
    if (shard.shape(inner) == 1) continue;
    return shard.strides()[axis] == shard.strides()[inner] * shard.shape(inner);
  }
  return true;
}

DNDarray reshape_shards(const DNDarray& x, int split, const Shape& shape, int axis) {
  Counts counts = x.partition().counts();
  for (Index& count : counts) count *= shape[axis] / std::max<Index>(x.shape()[split], 1);
  Partition partition(shape, axis, counts);
  Tensor shard = x.local().reshape(partition.local_shape(x.comm().rank()));
  // Strides may allow a view on some ranks only, and a write to it would then change part of `x`.
  const bool is_view_here = detail::may_overlap(shard, x.local());
  const bool merges = shape[axis] != x.shape()[split];
  bool is_view = shard.size() == 0 || (is_view_here && (!merges || runs_on(x.local(), split)));
  x.comm().allreduce(Tensor::from_memory(&is_view, {}, bool_), Reduce::And);
  if (is_view) return detail::view_of(x, std::move(shard), std::move(partition));
  return {is_view_here ? shard.clone() : shard, std::move(partition), x.comm()};
}

DNDarray reshape_replicated(const DNDarray& x, const Shape& shape) {
  Tensor whole = x.local().reshape(shape);
  if (!detail::may_overlap(whole, x.local())) return {std::move(whole), Partition(shape), x.comm()};
  return detail::view_of(x, std::move(whole), Partition(shape));
}

}  // namespace

DNDarray DNDarray::reshape(const Shape& shape, std::optional<int> new_split) const {
  const Shape resolved = detail::resolve_reshape(this->shape(), shape);
  if (new_split) new_split = detail::checked_axis("reshape", *new_split, resolved.size());
  detail::check_dense_capacity("reshape", *this);
  const auto old_split = split();
  if (!old_split) return reshape_replicated(*this, resolved).resplit_(new_split);
  if (resolved.empty()) return reshape_replicated(resplit(), resolved);

  const auto survivor = surviving_axis(this->shape(), *old_split, resolved);
  if (survivor && new_split.value_or(*survivor) == *survivor) {
    return reshape_shards(*this, *old_split, resolved, *survivor);
  }
  const int axis = new_split.value_or(std::min(*old_split, resolved.size() - 1));
  Partition target(resolved, axis, comm_.size());
  detail::check_capacity("reshape", target, dtype(), *this);
  const Tensor shard = Tensor::empty(target.local_shape(comm_.rank()), {dtype(), device()});
  if (size() > 0) move_elements(*this, Bands(partition_), shard, Bands(target));
  DNDarray result(shard, std::move(target), comm_);
  if (!detail::needs_recording(local_)) return result;
  return detail::with_gradient("reshape", result, *this, [cut = partition_](const DNDarray& dy) {
    return dy.reshape(cut.shape(), cut.split());
  });
}

DNDarray reshape(const DNDarray& x, const Shape& shape, std::optional<int> new_split) {
  return x.reshape(shape, new_split);
}

DNDarray reshape(const DNDarray& x, const Shape& shape, const ReshapeOptions& options) {
  DNDarray result = x.reshape(shape, options.new_split);
  if (!options.copy) return result;
  // An empty shard cannot tell.
  bool is_view = result.local().size() == 0 || detail::may_overlap(result.local(), x.local());
  if (result.split()) x.comm().allreduce(Tensor::from_memory(&is_view, {}, bool_), Reduce::And);
  if (*options.copy) return is_view ? result.copy() : result;
  if (!is_view) {
    detail::fail<ValueError>(
        "reshape: from shape {} to {} needs a copy on this layout, but copy is false", x.shape(),
        result.shape());
  }
  return result;
}

}  // namespace hearth
