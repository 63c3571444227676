// The driver that gathers by global index: each rank asks the owners for the entries that it needs.

#include "tensor/take.hpp"

#include <algorithm>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <numeric>

#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace {

using detail::fail;

void check_indices(const DNDarray& indices, int axis, Index extent) {
  if (!is_integer(indices.dtype())) {
    fail<TypeError>("take: expected integer indices, got {}", indices.dtype());
  }
  if (indices.ndim() != 1) {
    fail<ValueError>("take: expected indices with one axis, got shape {}", indices.shape());
  }
  if (indices.size() == 0) return;
  for (const Scalar& extreme : {min(indices).item(), max(indices).item()}) {
    const auto index = extreme.to<Index>();
    if (extreme.dtype() == uint64 || index < -extent || index >= extent) {
      fail<IndexError>("take: index {} is out of range for axis {} of length {}", extreme, axis,
                       extent);
    }
  }
}

/// The positions that a rank wants, sorted by their owners.
struct Requests {
  Counts counts;   ///< For each owner.
  Tensor entries;  ///< Counted within the owners' shards.
  Tensor slots;    ///< Where each wanted position went in that order.
};

Requests sort_by_owner(std::vector<Index> positions, const Partition& partition, Index extent) {
  const auto count = static_cast<Index>(positions.size());
  Requests requests{Counts(partition.ranks()), Tensor::empty({count}, {int64, cpu}),
                    Tensor::empty({count}, {int64, cpu})};
  auto* entries = requests.entries.data<Index>();
  auto* slots = requests.slots.data<Index>();
  std::vector<int> owners(count);
  for (Index i = 0; i < count; ++i) {
    if (positions[i] < 0) positions[i] += extent;
    owners[i] = partition.owner(positions[i]);
    ++requests.counts[owners[i]];
  }
  Counts next(partition.ranks());
  std::exclusive_scan(requests.counts.begin(), requests.counts.end(), next.begin(), Index{0});
  for (Index i = 0; i < count; ++i) {
    slots[i] = next[owners[i]]++;
    entries[slots[i]] = positions[i] - partition.offset(owners[i]);
  }
  return requests;
}

/// Skewed indices can ask one rank for the whole result, so it answers in rounds, none much larger
/// than a shard. Collective.
Index count_rounds(const Communicator& comm, Index asked_of_us, Index largest_shard) {
  Index sizes[] = {asked_of_us, largest_shard};
  comm.allreduce(Tensor::from_memory(sizes, {2}, int64), Reduce::Max);
  return detail::ceil_div(sizes[0], 2 * std::max<Index>(sizes[1], 1));
}

/// The entries of `x` at this rank's own `positions` along the split axis, `axis`. Collective.
Tensor fetch(const DNDarray& x, int axis, std::vector<Index> positions) {
  const Communicator& comm = x.comm();
  const Tensor source = x.local().detach().contiguous();
  Shape shape = x.shape();
  shape[axis] = static_cast<Index>(positions.size());
  const Requests own = sort_by_owner(std::move(positions), x.partition(), x.shape()[axis]);
  const Tensor answers = Tensor::empty(shape, {x.dtype(), x.device()});

  const Counts asked =
      comm.alltoall(Tensor::from_vector(own.counts, {}, {.device = cpu})).tolist<Index>();
  const Index rounds = count_rounds(comm, std::accumulate(asked.begin(), asked.end(), Index{0}),
                                    std::max(shape[axis], source.shape(axis)));
  for (Index round = 0; round < rounds; ++round) {
    const auto share = [&](Index count) {
      const Index size = detail::ceil_div(count, rounds);
      const Index begin = std::min(round * size, count);
      return std::pair(begin, std::min(size, count - begin));
    };
    std::vector<Tensor> questions(comm.size());
    std::vector<Tensor> received(comm.size());
    std::vector<Tensor> places(comm.size());
    Index first = 0;
    for (int rank = 0; rank < comm.size(); first += own.counts[rank++]) {
      if (const auto [begin, length] = share(own.counts[rank]); length > 0) {
        questions[rank] = own.entries.narrow(0, first + begin, length);
        places[rank] = answers.narrow(axis, first + begin, length);
      }
      if (const Index length = share(asked[rank]).second; length > 0) {
        received[rank] = Tensor::empty({length}, {int64, cpu});
      }
    }
    comm.exchange(questions, received);
    for (Tensor& entry : received) {
      if (entry.defined()) entry = detail::take_unchecked(source, entry.to(x.device()), axis);
    }
    comm.exchange(received, places);
  }
  return detail::take_unchecked(answers, own.slots.to(x.device()), axis);
}

}  // namespace

DNDarray take(const DNDarray& x, const DNDarray& indices, int axis) {
  axis = detail::checked_axis("take", axis, x.ndim());
  detail::check_same_ranks("take", x.comm(), indices.comm());
  check_indices(indices, axis, x.shape()[axis]);
  Shape shape = x.shape();
  shape[axis] = indices.size();

  const auto split = x.split();
  if (split && *split != axis) {
    return {take(x.local(), gather(indices).to(x.device()), axis),
            x.partition().same_cut(shape, *split), x.comm()};
  }
  if (!split && !indices.split()) {
    return {take(x.local(), indices.local().to(x.device()), axis), Partition(shape), x.comm()};
  }
  const DNDarray wanted =
      indices.split() ? indices
                      : detail::redistribute(indices, {indices.shape(), 0, x.comm().size()});
  const Tensor shard = split ? fetch(x, axis, wanted.tolist<Index>(true))
                             : take(x.local().detach(), wanted.local().to(x.device()), axis);
  return {detail::crossed_ranks("take", shard, x.local()), wanted.partition().same_cut(shape, axis),
          x.comm()};
}

DNDarray take(const DNDarray& x, const std::vector<Index>& indices, int axis) {
  const Tensor list = Tensor::from_vector(indices, {}, {.device = cpu});
  return take(x, DNDarray(list, Partition(list.shape()), x.comm()), axis);
}

}  // namespace hearth
