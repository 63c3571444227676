#include "array/index_route.hpp"

#include <algorithm>
#include <numeric>

#include "base/shapes.hpp"
#include "tensor/scatter_add.hpp"
#include "tensor/take.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

enum class Arrival : std::uint8_t { fills, overwrites, adds };

/// Sends each rank the entries of `source` that its list in `sent` names, and writes those that
/// come from each, in rank order, where its list in `received` says.
void deliver(const Communicator& comm, int axis, const Tensor& source, std::vector<Tensor> sent,
             const Tensor& target, const std::vector<Tensor>& received, Arrival arrival) {
  std::vector<Tensor> incoming(comm.size());
  for (Tensor& list : sent) {
    if (list.defined()) list = take_unchecked(source, list, axis);
  }
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (rank != comm.rank() && received[rank].defined()) {
      incoming[rank] = empty_along(target, axis, received[rank].size());
    }
  }
  Tensor staying = std::exchange(sent[comm.rank()], Tensor());
  comm.exchange(sent, incoming);
  incoming[comm.rank()] = std::move(staying);
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (!incoming[rank].defined()) continue;
    if (arrival == Arrival::adds) {
      add_unchecked(target, received[rank], incoming[rank], axis);
    } else {
      put_unchecked(target, received[rank], incoming[rank], axis,
                    arrival == Arrival::fills ? Repeats::none : Repeats::possible);
    }
  }
}

}  // namespace

IndexRoute::IndexRoute(Communicator comm, const Partition& cut, Tensor positions)
    : comm_(std::move(comm)),
      device_(positions.device()),
      length_(positions.size()),
      bundles_(comm_.size()) {
  sort_by_owner({std::move(positions), Tensor::arange(length_, {int64, device_})}, cut, 0,
                comm_.size());
  for (const Bundle& bundle : bundles_) {
    ahead_.push_back(bundle.slots.defined() ? bundle.slots.size() : 0);
  }
  const Tensor counts = Tensor::from_memory(ahead_.data(), {comm_.size()}, int64);
  asked_ = comm_.alltoall(counts).tolist<Index>();
  comm_.exscan(counts);

  Index most[] = {std::accumulate(asked_.begin(), asked_.end(), Index{0}),
                  std::max({length_, cut.count(comm_.rank()), Index{1}})};
  comm_.allreduce(Tensor::from_memory(most, {2}, int64), Reduce::Max);
  round_size_ = 2 * most[1];
  rounds_ = ceil_div(most[0], round_size_);
}

/// Halves the range of owners at each step, which takes no more than a mask on any device.
void IndexRoute::sort_by_owner(Bundle bundle, const Partition& cut, int first, int end) {
  if (bundle.slots.size() == 0) return;
  if (end - first == 1) {
    bundles_[first] = {std::move(bundle.entries) - cut.offset(first), std::move(bundle.slots)};
    return;
  }
  const int middle = (first + end) / 2;
  const auto part = [&](const Tensor& mask) {
    const Compaction chosen(mask);
    return Bundle{chosen.select(bundle.entries, 0), chosen.select(bundle.slots, 0)};
  };
  Bundle lower = part(bundle.entries < cut.offset(middle));
  Bundle upper = part(bundle.entries >= cut.offset(middle));
  bundle = {};
  sort_by_owner(std::move(lower), cut, first, middle);
  sort_by_owner(std::move(upper), cut, middle, end);
}

void IndexRoute::for_each_round(FunctionRef<void(Round&)> work) const {
  const int ranks = comm_.size();
  for (Index number = 0; number < rounds_; ++number) {
    // The start and length of this round's part of a list that has `ahead` positions before it.
    const auto share = [&](Index ahead, Index count) {
      const Index begin = std::clamp<Index>(number * round_size_ - ahead, 0, count);
      return std::pair(begin,
                       std::clamp<Index>((number + 1) * round_size_ - ahead, 0, count) - begin);
    };
    Round round{std::vector<Tensor>(ranks), std::vector<Tensor>(ranks)};
    std::vector<Tensor> questions(ranks);
    Index earlier = 0;
    for (int rank = 0; rank < ranks; earlier += asked_[rank++]) {
      const Bundle& bundle = bundles_[rank];
      const Index count = bundle.slots.defined() ? bundle.slots.size() : 0;
      if (const auto [begin, length] = share(ahead_[rank], count); length > 0) {
        questions[rank] = bundle.entries.narrow(0, begin, length);
        round.slots[rank] = bundle.slots.narrow(0, begin, length);
      }
      if (const Index length = share(earlier, asked_[rank]).second; length > 0) {
        round.entries[rank] = Tensor::empty({length}, {int64, device_});
      }
    }
    comm_.exchange(questions, round.entries);
    work(round);
  }
}

Tensor IndexRoute::fetch(const Tensor& shard, int axis) const {
  Tensor result = empty_along(shard, axis, length_);
  for_each_round([&](Round& round) {
    deliver(comm_, axis, shard, std::move(round.entries), result, round.slots, Arrival::fills);
  });
  return result;
}

void IndexRoute::store(const Tensor& shard, int axis, const Tensor& values) const {
  const Tensor source = values.contiguous();
  for_each_round([&](Round& round) {
    deliver(comm_, axis, source, std::move(round.slots), shard, round.entries, Arrival::overwrites);
  });
}

void IndexRoute::add(const Tensor& shard, int axis, const Tensor& values) const {
  const Tensor source = values.contiguous();
  for_each_round([&](Round& round) {
    deliver(comm_, axis, source, std::move(round.slots), shard, round.entries, Arrival::adds);
  });
}

}  // namespace hearth::detail
