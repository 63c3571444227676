#include "array/assemble.hpp"

#include <algorithm>

#include "array/axes.hpp"
#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/promotion.hpp"

namespace hearth::detail {
namespace {

/// `whole`, made of `parts`, as autograd is to see it.
DNDarray recorded(const char* op, DNDarray whole, const std::vector<PlacedArray>& parts) {
  std::vector<DNDarray> operands;
  std::vector<Indexers> places;
  for (const auto& [array, origin] : parts) {
    if (!needs_recording(array.local())) continue;
    operands.push_back(array);
    Indexers& key = places.emplace_back();
    for (int axis = 0; axis < array.ndim(); ++axis) {
      key.emplace_back(Slice{origin[axis], origin[axis] + array.shape(axis)});
    }
  }
  if (operands.empty()) return whole;
  return with_gradients(op, whole, operands, [places](const DNDarray& gradient, int operand) {
    return gradient.index(places[operand]);
  });
}

/// Where the first period of each rank's part of `partition` lies in an axis of `extent` entries:
/// in lap 0 up to the end of the axis, and in lap 1 on from its start.
Placement first_periods(const Partition& partition, int axis, Index start, Index extent,
                        Index lap) {
  return [=, own = placement_of(partition)](int rank) {
    Block block = own(rank);
    block.origin[axis] = (start + block.origin[axis]) % extent - lap * extent;
    block.shape[axis] = std::min(block.shape[axis], extent);
    return block;
  };
}

/// Fills `shard`, this rank's part of `partition`, with entries of `x` from `start` on.
void fill_cyclically(const DNDarray& x, int axis, Index start, const Partition& partition,
                     const Tensor& shard) {
  const Index extent = x.shape(axis);
  const Index length = shard.shape(axis);
  const Index period = std::min(length, extent);
  for (const Index lap : {0, 1}) {
    fetch_block(x, shard.narrow(axis, 0, period),
                first_periods(partition, axis, start, extent, lap));
  }
  for (Index done = period; done < length; done *= 2) {
    const Index count = std::min(done, length - done);
    shard.narrow(axis, done, count).copy_(shard.narrow(axis, 0, count));
  }
}

/// The gradient of an entry is the sum over its repetitions.
DNDarray fold_cycles(const DNDarray& gradient, int axis, Index start, const Partition& cut) {
  const Communicator& comm = gradient.comm();
  DNDarray total(Tensor::zeros(cut.local_shape(comm.rank()), {gradient.dtype(), gradient.device()}),
                 cut, comm);
  if (gradient.size() == 0) return total;
  const Index extent = total.shape(axis);
  Tensor folded = gradient.local().clone();
  // The later half of the periods goes onto the earlier, until one is left.
  for (Index length = folded.shape(axis); length > extent; length = folded.shape(axis)) {
    const Index half = ceil_div(length, 2 * extent) * extent;
    folded.narrow(axis, 0, length - half) += folded.narrow(axis, half, length - half);
    folded = folded.narrow(axis, 0, half);
  }
  for (const Index lap : {0, 1}) {
    add_block(total, folded, first_periods(gradient.partition(), axis, start, extent, lap));
  }
  return total;
}

}  // namespace

DNDarray assemble(const char* op, const std::vector<PlacedArray>& parts, const Partition& partition,
                  DType dtype) {
  const DNDarray& first = parts[0].array;
  check_capacity(op, partition, dtype, first);
  const Tensor shard =
      Tensor::empty(partition.local_shape(first.comm().rank()), {dtype, first.device()});
  for (const PlacedArray& part : parts) {
    fetch_block(part.array, shard, [&, own = placement_of(partition)](int rank) {
      Block block = own(rank);
      for (int axis = 0; axis < shard.ndim(); ++axis) block.origin[axis] -= part.origin[axis];
      return block;
    });
  }
  return recorded(op, {shard, partition, first.comm()}, parts);
}

DNDarray concatenate(const char* op, const std::vector<DNDarray>& arrays, int axis) {
  if (arrays.empty()) fail<ValueError>("{}: there are no arrays to join", op);
  const DNDarray& first = arrays[0];
  axis = checked_axis(op, axis, first.ndim());
  const DNDarray* model = &first;
  Shape shape = first.shape();
  Shape origin = Shape::filled(first.ndim(), 0);
  std::vector<PlacedArray> parts;
  for (const DNDarray& x : arrays) {
    check_same_ranks(op, first.comm(), x.comm());
    check_same_device(op, first.local(), x.local());
    if (x.ndim() == first.ndim()) shape[axis] = x.shape(axis);
    if (x.shape() != shape) {
      fail<ValueError>("{}: shapes {} and {} differ off axis {}", op, first.shape(), x.shape(),
                       axis);
    }
    if (!model->split()) model = &x;
    parts.push_back({x, origin});
    shape[axis] = origin[axis] += x.shape(axis);
    checked_size(op, shape);
  }
  return assemble(op, parts, partition_along(op, *model, shape, axis), promoted(op, arrays));
}

DNDarray cycled(const char* op, const DNDarray& x, int axis, Index start, Index length) {
  Shape shape = x.shape();
  shape[axis] = length;
  Partition partition = partition_along(op, x, shape, axis);
  check_capacity(op, partition, x.dtype(), x);
  Tensor shard = Tensor::empty(partition.local_shape(x.comm().rank()), {x.dtype(), x.device()});
  if (product(shape) > 0) {
    start = wrapped(start, x.shape(axis));
    fill_cyclically(x, axis, start, partition, shard);
  }
  DNDarray result(std::move(shard), std::move(partition), x.comm());
  if (!needs_recording(x.local())) return result;
  return with_gradient(op, result, x, [axis, start, cut = x.partition()](const DNDarray& gradient) {
    return fold_cycles(gradient, axis, start, cut);
  });
}

}  // namespace hearth::detail
