// A line is sorted across ranks by dividing its keys at sampled splitters, sending each part to its
// rank, and sorting there. A splitter is a key and a position, so equal keys are shared out too.

#include "sorting/sample_sort.hpp"

#include <algorithm>
#include <hearth/core/tensor_functions.hpp>

#include "array/layout.hpp"
#include "sorting/lines.hpp"
#include "sorting/sample.hpp"
#include "tensor/selection.hpp"

namespace hearth::detail {
namespace {

/// Where one rank's part ends and the next begins.
struct Splitter {
  std::uint64_t key;
  /// How many keys of the pile in hand lie before it. Equal ones among those go to the lower rank.
  Index ahead;
};

std::vector<Splitter> choose_splitters(const Line& line) {
  // A rank's part then strays from its share by about a sixteenth, or less.
  constexpr Index samples_per_rank = 256;
  constexpr Index extra_samples = 4096;
  const int ranks = line.comm->size();
  const Index count = std::min(line.length(), extra_samples + samples_per_rank * ranks);
  const std::vector<Index> positions = sample_positions(line.length(), count);
  const Tensor sample = keys_at(line, positions);
  const Tensor order = order_keys(sample);
  const Tensor keys = sample.astype(uint64);
  std::vector<Splitter> splitters;
  for (int rank = 1; rank < ranks; ++rank) {
    const Index place = rank * count / ranks;
    const Index ahead = positions[order.data<Index>()[place]] - line.offset();
    splitters.push_back(
        {keys.data<std::uint64_t>()[place], std::clamp<Index>(ahead, 0, line.keys.size())});
  }
  return splitters;
}

/// Keys in the order of their positions, and those positions if they are wanted.
struct Pile {
  Tensor keys;
  Tensor positions;
};

/// Appends a pile for each rank to `piles`, halving the range of ranks at each step.
void deal(Pile pile, std::span<Splitter> splitters, std::vector<Pile>& piles) {
  const Index size = pile.keys.size();
  if (splitters.empty() || size == 0) {
    piles.insert(piles.end(), splitters.size() + 1, pile);
    return;
  }
  const std::size_t middle = splitters.size() / 2;
  const auto [key, ahead] = splitters[middle];
  Tensor mask = Tensor::empty({size}, {bool_, pile.keys.device()});
  fuse_into(
      mask.narrow(0, 0, ahead), [key = key](Expr own) { return own <= key; },
      pile.keys.narrow(0, 0, ahead));
  fuse_into(
      mask.narrow(0, ahead, size - ahead), [key = key](Expr own) { return own < key; },
      pile.keys.narrow(0, ahead, size - ahead));

  const auto chosen_for = [&](std::span<Splitter> further) {
    const Compaction chosen(mask);
    for (Splitter& splitter : further) {
      if (splitter.ahead == 0) continue;
      splitter.ahead = splitter.ahead == size
                           ? chosen.count()
                           : sum(mask.narrow(0, 0, splitter.ahead)).item<Index>();
    }
    return Pile{chosen.select(pile.keys, 0),
                pile.positions.defined() ? chosen.select(pile.positions, 0) : Tensor()};
  };
  Pile lower = chosen_for(splitters.first(middle));
  mask = logical_not(std::move(mask));
  Pile upper = chosen_for(splitters.subspan(middle + 1));
  pile = {};
  mask = {};
  deal(std::move(lower), splitters.first(middle), piles);
  deal(std::move(upper), splitters.subspan(middle + 1), piles);
}

/// Sends `field` of pile r to rank r, and fills `all` with the `counts` that arrive, in rank order.
void deliver(const Communicator& comm, std::vector<Pile>& piles, Tensor Pile::*field,
             const Counts& counts, const Tensor& all) {
  std::vector<Tensor> outgoing;
  std::vector<Tensor> incoming;
  Index start = 0;
  for (int rank = 0; rank < comm.size(); start += counts[rank++]) {
    outgoing.push_back(std::move(piles[rank].*field));
    incoming.push_back(all.narrow(0, start, counts[rank]));
  }
  comm.exchange(outgoing, incoming);
}

/// Room for this rank's part of a vector in two cuts. Where the parts are much the same they share
/// their memory, so that only the ends move from one cut to the other.
struct Room {
  Tensor before;
  Tensor after;  ///< Undefined if it is not shared.
};

Room room_for(const Partition& before, const Partition& after, int rank,
              const TensorOptions& options) {
  const Index first = std::min(before.offset(rank), after.offset(rank));
  const Index size = std::max(before.offset(rank + 1), after.offset(rank + 1)) - first;
  if (8 * size > 9 * after.count(rank)) return {Tensor::empty({before.count(rank)}, options), {}};
  const Tensor both = Tensor::empty({size}, options);
  return {both.narrow(0, before.offset(rank) - first, before.count(rank)),
          both.narrow(0, after.offset(rank) - first, after.count(rank))};
}

/// Returns rows of shape [1, share]. The line is balanced.
Sorted sort_line(Line line, Wanted wanted) {
  const Communicator comm = *line.comm;
  const TensorOptions of_keys{line.keys.dtype(), line.keys.device()};
  const TensorOptions of_positions{int64, line.keys.device()};
  std::vector<Splitter> splitters = choose_splitters(line);
  Pile own{std::move(line.keys), {}};
  if (wanted != Wanted::keys)
    own.positions = Tensor::arange(own.keys.size(), of_positions) + line.offset();
  std::vector<Pile> piles;
  deal(std::move(own), splitters, piles);

  Counts sizes;
  for (const Pile& pile : piles) sizes.push_back(pile.keys.size());
  const Tensor offered = Tensor::from_memory(sizes.data(), {comm.size()}, int64);
  const Counts counts = comm.alltoall(offered).tolist<Index>();
  comm.allreduce(offered);
  const Partition parts(line.cut.shape(), 0, sizes);
  const auto balanced = [&](const Tensor& part, Tensor share) {
    if (!share.defined())
      share = Tensor::empty(line.cut.local_shape(comm.rank()), {part.dtype(), part.device()});
    transfer(comm, part, placement_of(parts), share, placement_of(line.cut));
    return share[{newaxis}];
  };

  Room keys = room_for(parts, line.cut, comm.rank(), of_keys);
  deliver(comm, piles, &Pile::keys, counts, keys.before);
  if (wanted == Wanted::keys) {
    sort_keys(keys.before);
    return {balanced(keys.before, keys.after), {}};
  }
  const Room positions = room_for(parts, line.cut, comm.rank(), of_positions);
  deliver(comm, piles, &Pile::positions, counts, positions.before);
  sort_with_positions(keys.before, positions.before, line.length());
  Sorted sorted;
  if (wanted == Wanted::both) sorted.keys = balanced(keys.before, keys.after);
  keys = {};
  sorted.order = balanced(positions.before, positions.after);
  return sorted;
}

Sorted sort_line_by_line(DNDarray keys, Wanted wanted) {
  // Otherwise one rank could hold all splitters, and count its way to each.
  keys.balance_();
  if (keys.shape(0) == 1) {
    Line line(keys, 0);
    keys = {};  // So that they are freed once they are dealt.
    return sort_line(std::move(line), wanted);
  }
  Sorted all{
      wanted != Wanted::order ? keys.local() : Tensor(),
      wanted != Wanted::keys ? Tensor::empty(keys.lshape(), {int64, keys.device()}) : Tensor()};
  for (Index row = 0; row < keys.shape(0); ++row) {
    const Sorted sorted = sort_line(Line(keys, row), wanted);
    if (all.keys.defined()) all.keys.narrow(0, row, 1).copy_(sorted.keys);
    if (all.order.defined()) all.order.narrow(0, row, 1).copy_(sorted.order);
  }
  return all;
}

}  // namespace

Sorted sort_within(Tensor keys, Wanted wanted) {
  if (wanted == Wanted::keys) {
    sort_keys(keys);
    return {std::move(keys), {}};
  }
  Tensor order = order_keys(keys);
  return {wanted == Wanted::both ? std::move(keys) : Tensor(), std::move(order)};
}

Sorted sort_across(DNDarray keys, Wanted wanted) {
  if (keys.size() > 0 && keys.comm().size() > 1 && works_line_by_line(keys)) {
    return sort_line_by_line(std::move(keys), wanted);
  }
  if (keys.comm().size() == 1) return sort_within(keys.local(), wanted);
  keys.resplit_(0);
  const Partition rows = keys.partition();
  const Communicator comm = keys.comm();
  Sorted sorted = sort_within(std::exchange(keys, {}).local(), wanted);
  for (Tensor* part : {&sorted.keys, &sorted.order}) {
    if (part->defined()) *part = DNDarray(*part, rows, comm).resplit(1).local();
  }
  return sorted;
}

}  // namespace hearth::detail
