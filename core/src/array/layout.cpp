#include "array/layout.hpp"

#include <algorithm>

#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {
namespace {

/// Where `other` meets `own`, counted from the origin of `own`.
Block overlap(const Block& own, const Block& other) {
  Block part = own;
  for (int axis = 0; axis < own.shape.size(); ++axis) {
    const Index begin = std::max(own.origin[axis], other.origin[axis]);
    const Index end =
        std::min(own.origin[axis] + own.shape[axis], other.origin[axis] + other.shape[axis]);
    part.origin[axis] = begin - own.origin[axis];
    part.shape[axis] = std::max<Index>(end - begin, 0);
  }
  return part;
}

/// The part of `x`, which holds the block `own`, that lies in `other`. Undefined if none does.
Tensor shared_part(const Tensor& x, const Block& own, const Block& other) {
  const Block part = overlap(own, other);
  return product(part.shape) > 0 ? block_view(x, part) : Tensor();
}

/// Whether any rank's block of `to` has elements of `x` that the rank does not hold.
bool must_move(const DNDarray& x, const Placement& to) {
  if (!x.split()) return false;
  const Placement from = placement_of(x.partition());
  const Block whole{Shape::filled(x.ndim(), 0), x.shape()};
  for (int rank = 0; rank < x.comm().size(); ++rank) {
    const Block wanted = to(rank);
    if (product(overlap(wanted, from(rank)).shape) < product(overlap(wanted, whole).shape)) {
      return true;
    }
  }
  return false;
}

Tensor moved_shard(const DNDarray& x, const Partition& target) {
  const Communicator& comm = x.comm();
  Tensor source = x.local().detach();
  if (!target.split()) {
    if (x.split() == 0) return comm.allgatherv(source, x.partition().counts());
    source = source.contiguous();  // Packed once, rather than for each rank.
  }
  Tensor shard = Tensor::empty(target.local_shape(comm.rank()), {x.dtype(), x.device()});
  transfer(comm, source, placement_of(x.partition()), shard, placement_of(target));
  return shard;
}

}  // namespace

Placement placement_of(const Partition& partition) {
  return [&partition](int rank) {
    Block block{Shape::filled(partition.shape().size(), 0), partition.local_shape(rank)};
    if (const auto split = partition.split()) block.origin[*split] = partition.offset(rank);
    return block;
  };
}

Tensor block_view(const Tensor& x, const Block& block) {
  Index offset = 0;
  for (int axis = 0; axis < x.ndim(); ++axis) offset += block.origin[axis] * x.strides()[axis];
  return strided_view(x, block.shape, x.strides(), offset);
}

void transfer(const Communicator& comm, const Tensor& source, const Placement& from,
              const Tensor& target, const Placement& to) {
  const int own = comm.rank();
  const Block held = from(own);
  const Block wanted = to(own);
  std::vector<Tensor> outgoing(comm.size());
  std::vector<Tensor> incoming(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    outgoing[rank] = shared_part(source, held, to(rank));
    incoming[rank] = shared_part(target, wanted, from(rank));
  }
  // Empty rather than undefined, so that a rank with nothing to move still names its GPU.
  const Tensor staying = std::exchange(outgoing[own], strided_view(source, {0}, {1}));
  const Tensor place = std::exchange(incoming[own], Tensor());
  if (staying.defined()) place.copy_(staying);
  comm.exchange(outgoing, incoming);
}

void fetch_block(const DNDarray& x, const Tensor& target, const Placement& to) {
  const Placement from = placement_of(x.partition());
  if (must_move(x, to)) {
    return transfer(x.comm(), x.local().detach().astype(target.dtype()), from, target, to);
  }
  const Block held = from(x.comm().rank());
  const Block wanted = to(x.comm().rank());
  const Tensor part = shared_part(x.local(), held, wanted);
  if (part.defined()) shared_part(target, wanted, held).copy_(part);
}

void add_block(const DNDarray& x, const Tensor& source, const Placement& from) {
  const Communicator& comm = x.comm();
  const Placement to = placement_of(x.partition());
  const int own = comm.rank();
  std::vector<Tensor> incoming(comm.size());
  if (must_move(x, from)) {
    std::vector<Tensor> outgoing(comm.size());
    for (int rank = 0; rank < comm.size(); ++rank) {
      if (rank == own) continue;
      outgoing[rank] = shared_part(source, from(own), to(rank));
      const Tensor place = shared_part(x.local(), to(own), from(rank));
      if (place.defined()) incoming[rank] = Tensor::empty(place.shape(), {x.dtype(), x.device()});
    }
    outgoing[own] = strided_view(source, {0}, {1});  // Names the GPU, as in `transfer`.
    comm.exchange(outgoing, incoming);
  }
  incoming[own] = shared_part(source, from(own), to(own));
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (incoming[rank].defined()) shared_part(x.local(), to(own), from(rank)) += incoming[rank];
  }
}

Partition bands_of(const Partition& partition) {
  const Shape& shape = partition.shape();
  const Index* split = shape.begin() + *partition.split();
  const Index inner = product(Shape(split + 1, shape.end()));
  Counts widths = partition.counts();
  for (Index& width : widths) width *= inner;
  return {{product(Shape(shape.begin(), split)), *split * inner}, 1, widths};
}

DNDarray redistribute(const DNDarray& x, const Partition& target, const char* op) {
  if (x.partition() == target) return x;
  if (x.shape() != target.shape()) {
    fail<ValueError>("{}: the array has shape {}, but the partition {}", op, x.shape(),
                     target.shape());
  }
  check_cut_over(op, target, x.comm());
  if (x.split()) check_capacity(op, target, x.dtype(), x);
  DNDarray result(x.split() ? moved_shard(x, target)
                            : block_view(x.local(), placement_of(target)(x.comm().rank())),
                  target, x.comm());
  if (!needs_recording(x.local())) return result;
  return with_gradient(op, result, x, [](const DNDarray& gradient) { return gradient; });
}

Tensor aligned_shard(const char* op, const DNDarray& x, const Partition& target) {
  if (x.partition() == target) return x.local();
  const auto split = target.split();
  const auto whole = [&] { return redistribute(x, Partition(x.shape()), op).local(); };
  if (!split) return whole();
  const int axis = *split - (target.shape().size() - x.ndim());
  if (axis >= 0 && x.shape()[axis] == target.shape()[*split]) {
    return redistribute(x, target.same_cut(x.shape(), axis), op).local();
  }
  return summing_gradients(op, whole(), x.comm());
}

void check_same_ranks(const char* op, const Communicator& a, const Communicator& b) {
  if (a == b || a.same_ranks(b)) return;
  fail<ValueError>(
      "{}: the arrays are on different groups of ranks (of {} and {}); create them with the same "
      "comm",
      op, a.size(), b.size());
}

void check_cut_over(const char* op, const Partition& partition, const Communicator& comm) {
  if (partition.split() && partition.ranks() != comm.size()) {
    fail<ValueError>("{}: the partition is cut over {} ranks, but the communicator has {}", op,
                     partition.ranks(), comm.size());
  }
}

}  // namespace hearth::detail
