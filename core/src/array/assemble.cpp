#include "array/assemble.hpp"

#include <algorithm>

#include "array/axes.hpp"
#include "array/capacity.hpp"
#include "array/layout.hpp"
#include "autograd/node.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/promotion.hpp"

namespace hearth::detail {
namespace {

bool is_cut_like(const Partition& a, const Partition& b) {
  return a.split() == b.split() && (!a.split() || a.counts() == b.counts());
}

/// `shard`, made of `parts`, as autograd is to see it.
Tensor recorded(const char* op, const Tensor& shard, const std::vector<PlacedArray>& parts,
                const Partition& partition) {
  std::vector<Tensor> inputs;
  std::vector<Block> places;
  for (const auto& [array, origin] : parts) {
    if (!needs_recording(array.local())) continue;
    if (is_complex(shard.dtype())) {
      fail<TypeError>("{}: autograd does not follow complex numbers; use NoGrad", op);
    }
    if (!is_cut_like(array.partition(), partition)) return crossed_ranks(op, shard, array.local());
    inputs.push_back(array.local());
    places.push_back({origin, array.lshape()});
  }
  if (inputs.empty()) return shard;
  attach(shard, std::make_shared<Node>(op, inputs), [places](BackwardContext& context) {
    int input = 0;
    for (const Block& place : places) {
      context.set_gradient(input++, block_view(context.gradient, place));
    }
  });
  return shard;
}

/// Fills `shard`, this rank's part of `partition`, with entries of `x` from `start` on.
void fill_cyclically(const DNDarray& x, int axis, Index start, const Partition& partition,
                     const Tensor& shard) {
  const Index extent = x.shape(axis);
  const Index length = shard.shape(axis);
  const Index period = std::min(length, extent);
  // One period is fetched: up to the end of the axis, and then on from its start.
  for (const Index lap : {0, 1}) {
    fetch_block(x, shard.narrow(axis, 0, period), [&, own = placement_of(partition)](int rank) {
      Block block = own(rank);
      block.origin[axis] = (start + block.origin[axis]) % extent - lap * extent;
      block.shape[axis] = std::min(block.shape[axis], extent);
      return block;
    });
  }
  for (Index done = period; done < length; done *= 2) {
    const Index count = std::min(done, length - done);
    shard.narrow(axis, done, count).copy_(shard.narrow(axis, 0, count));
  }
}

/// The gradient of an entry is the sum over its repetitions.
BackwardRule fold_cycles(int axis, Index start) {
  return [axis, start](BackwardContext& context) {
    Tensor total = context.allocate_gradient(0).zero_();
    const Index extent = total.shape(axis);
    const Index length = total.size() > 0 ? context.gradient.shape(axis) : 0;
    for (Index done = 0; done < length;) {
      const Index first = (start + done) % extent;
      const Index count = std::min(extent - first, length - done);
      total.narrow(axis, first, count) += context.gradient.narrow(axis, done, count);
      done += count;
    }
    context.set_gradient(0, std::move(total));
  };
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
  return {recorded(op, shard, parts, partition), partition, first.comm()};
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
  if (x.split() == axis) {
    shard = crossed_ranks(op, shard, x.local());
  } else if (needs_recording(x.local())) {
    record(op, shard, {x.local()}, fold_cycles(axis, start));
  }
  return {std::move(shard), std::move(partition), x.comm()};
}

}  // namespace hearth::detail
