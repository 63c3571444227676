// Arrays stretched to a larger shape.

#include <hearth/core/manipulation.hpp>

#include "array/access.hpp"
#include "array/axes.hpp"
#include "array/capacity.hpp"
#include "array/index_origin.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace {

using detail::fail;

/// A view of this rank's part of `x`, once that is broadcast and cut as `partition`.
Tensor stretched_shard(const char* op, const DNDarray& x, const Partition& partition) {
  return detail::aligned_shard(op, x, partition)
      .broadcast_to(partition.local_shape(x.comm().rank()));
}

}  // namespace

DNDarray broadcast_to(const DNDarray& x, const Shape& shape) {
  detail::checked_size("broadcast_to", shape);
  if (!detail::broadcasts_to(x.shape(), shape)) {
    fail<ValueError>("broadcast_to: shape {} does not broadcast to {}", x.shape(), shape);
  }
  Partition partition(shape);
  if (const auto old_split = x.split()) {
    const int axis = *old_split + shape.size() - x.ndim();
    partition = shape[axis] == x.shape(*old_split) ? x.partition().same_cut(shape, axis)
                                                   : Partition(shape, axis, x.comm().size());
  }
  DNDarray view = detail::view_of(x, stretched_shard("broadcast_to", x, partition), partition);
  if (view.size() <= x.size()) return view;
  static const auto read_only = std::make_shared<const detail::IndexOrigin>(
      detail::IndexOrigin{0, std::nullopt, nullptr, true});
  return detail::ArrayAccess::with_origin(std::move(view), read_only);
}

std::vector<DNDarray> broadcast_arrays(const std::vector<DNDarray>& arrays) {
  Shape shape;
  for (const DNDarray& x : arrays) {
    shape = detail::broadcast_shapes("broadcast_arrays", shape, x.shape());
  }
  detail::checked_size("broadcast_arrays", shape);
  std::vector<DNDarray> results = arrays;
  for (DNDarray& x : results) x = broadcast_to(x, shape);
  return results;
}

std::vector<DNDarray> meshgrid(const std::vector<DNDarray>& vectors,
                               const MeshgridOptions& options) {
  const auto count = static_cast<int>(vectors.size());
  const bool swaps = options.indexing == GridIndexing::xy && count > 1;
  const auto axis_of = [swaps](int k) { return swaps && k < 2 ? 1 - k : k; };
  Shape shape = Shape::filled(count, 0);
  for (int k = 0; k < count; ++k) {
    const DNDarray& x = vectors[k];
    if (x.ndim() != 1) fail<ValueError>("meshgrid: expected vectors, got shape {}", x.shape());
    detail::check_same_ranks("meshgrid", vectors[0].comm(), x.comm());
    shape[axis_of(k)] = x.size();
  }
  detail::checked_size("meshgrid", shape);
  Partition partition(shape);
  for (int k = 0; k < count && !partition.split(); ++k) {
    if (vectors[k].split()) partition = vectors[k].partition().same_cut(shape, axis_of(k));
  }
  std::vector<DNDarray> grids(count);
  for (int k = 0; k < count; ++k) {
    detail::check_capacity("meshgrid", partition, vectors[k].dtype(), vectors[k]);
    const DNDarray line = detail::with_new_axes(vectors[k], axis_of(k), count - 1 - axis_of(k));
    grids[k] = {stretched_shard("meshgrid", line, partition).clone(), partition, line.comm()};
  }
  return grids;
}

}  // namespace hearth
