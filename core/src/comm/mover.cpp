#include "comm/mover.hpp"

#include <numeric>

#include "comm/by_nodes.hpp"
#include "comm/limits.hpp"
#include "comm/reduction.hpp"
#include "comm/relay.hpp"
#include "comm/stats.hpp"

namespace hearth::detail {
namespace {

/// A broadcast whose slices would be shorter goes down a tree.
constexpr Index least_slice_bytes = 32 << 10;

/// Cuts parcels at the message limit. MPI has room for only so many messages in flight, so they go
/// in waves; a message is in the same wave at both its ends.
std::vector<Parcels> cut_into_waves(const Parcels& parcels, const NodeLayout& layout) {
  constexpr std::size_t messages_a_peer = 64;
  const Index limit = comm_limits().message_bytes;
  std::vector<Parcels> waves;
  std::vector<std::size_t> counts(layout.size());
  for (const auto& [peer, data] : parcels) {
    for (Index i = 0; peer != layout.rank() && i * limit < std::ssize(data); ++i) {
      const std::size_t wave = counts[peer]++ / messages_a_peer;
      if (wave == waves.size()) waves.emplace_back();
      waves[wave].push_back({peer, chunk(data, i, limit)});
    }
  }
  return waves;
}

}  // namespace

Task Mover::transfer(Parcels outgoing, Parcels incoming) {
  for (const Parcel& p : outgoing) stats::count_sent(layout_, p.peer, std::ssize(p.data));
  std::vector<Parcels> sent = cut_into_waves(outgoing, layout_);
  std::vector<Parcels> received = cut_into_waves(incoming, layout_);
  const std::size_t waves = std::max(sent.size(), received.size());
  sent.resize(waves);
  received.resize(waves);
  for (std::size_t wave = 0; wave < waves; ++wave) {
    stats::count_messages(std::ssize(sent[wave]));
    co_await carry(sent[wave], received[wave]);
  }
}

Task Mover::exchange(const std::vector<Bytes>& outgoing, const std::vector<Bytes>& incoming,
                     std::optional<Index> longest) {
  copy(incoming[rank()], outgoing[rank()]);
  if (longest && is_worth_relaying(*this, size(), *longest)) {
    std::vector<int> everyone(size());
    std::iota(everyone.begin(), everyone.end(), 0);
    co_await relay(*this, everyone, outgoing, incoming, *longest);
    co_return;
  }
  Parcels sent;
  Parcels received;
  // Each rank starts at another peer, so that none is the target of all at once.
  for (int distance = 1; distance < size(); ++distance) {
    const int source = (rank() + size() - distance) % size();
    const int destination = (rank() + distance) % size();
    received.push_back({source, incoming[source]});
    sent.push_back({destination, outgoing[destination]});
  }
  co_await transfer(std::move(sent), std::move(received));
}

Task Mover::broadcast(Bytes data, int root) {
  std::vector<int> leaders(layout_.node_count());
  for (int node = 0; node < layout_.node_count(); ++node) leaders[node] = layout_.members(node)[0];
  leaders[layout_.node_of(root)] = root;
  const int leader = leaders[layout_.node()];
  if (leader == rank()) co_await broadcast_among(leaders, data, root);
  co_await broadcast_among(layout_.neighbours(), data, leader);
}

Task Mover::broadcast_among(std::vector<int> team, Bytes data, int root) {
  std::iter_swap(team.begin(), std::find(team.begin(), team.end(), root));
  const Index own = std::find(team.begin(), team.end(), rank()) - team.begin();
  const Index others = std::ssize(team) - 1;
  Parcels outgoing;
  Parcels incoming;
  if (others < 2 || std::ssize(data) < others * least_slice_bytes) {
    for (Index informed = 1; informed <= others; informed *= 2) {
      outgoing.clear();
      incoming.clear();
      if (own < informed && own + informed <= others)
        outgoing.push_back({team[own + informed], data});
      if (own >= informed && own < 2 * informed) incoming.push_back({team[own - informed], data});
      co_await transfer(outgoing, incoming);
    }
    co_return;
  }

  // The root deals the data out in slices, which the others swap. So no rank sends it twice.
  const auto slice = [&](Index i) {
    return chunk(data, i - 1, ceil_div(std::ssize(data), others));
  };
  for (Index i = 1; own == 0 && i <= others; ++i) outgoing.push_back({team[i], slice(i)});
  if (own > 0) incoming.push_back({root, slice(own)});
  co_await transfer(outgoing, incoming);
  if (own == 0) co_return;
  incoming.clear();
  for (Index distance = 1; distance < others; ++distance) {
    const Index peer = 1 + (own - 1 + distance) % others;
    incoming.push_back({team[peer], slice(peer)});
    outgoing.push_back({team[peer], slice(own)});
  }
  co_await transfer(outgoing, incoming);
}

Task Mover::allgather(Bytes own, const std::vector<Bytes>& pieces) {
  if (has_two_levels(layout_)) {
    copy(pieces[rank()], own);
    co_await allgather_by_nodes(*this, pieces);
    co_return;
  }
  const std::vector<Bytes> outgoing(size(), own);
  co_await exchange(outgoing, pieces);
}

// MPI's own reductions promise neither the same bits on all ranks nor an order, know no 16-bit
// floats or weights, and lose NaN in a maximum. This moves as few bytes as they do.
Task Mover::reduce(const Reduction& reduction) {
  const Index length = reduction.chunk_bytes();
  const Scratch inbox = scratch(reduction.scratch_bytes());
  std::vector<Bytes> chunks(size());
  std::vector<Bytes> boxes(size());
  for (Index round = 0, rounds = reduction.rounds(length); round < rounds; ++round) {
    const std::size_t own = chunk(reduction.slice(rank()), round, length).size();
    const auto box = [&](int r) { return chunk(inbox.bytes, r, length).first(own); };
    for (int r = 0; r < size(); ++r) {
      chunks[r] = r == rank() ? Bytes() : chunk(reduction.slice(r), round, length);
      boxes[r] = r == rank() ? Bytes() : box(r);
    }
    co_await exchange(chunks, boxes, length);
    co_yield Step::busy;
    reduction.combine_chunk(*this, round, length, inbox.bytes);
    for (int r = 0; r < size(); ++r) {
      if (!reduction.overwrites(rank())) chunks[r] = {};
      const bool sent = r != rank() && reduction.overwrites(r);
      boxes[r] = sent ? box(reduction.result_box(rank(), r)) : Bytes();
    }
    if (!reduction.scatters()) co_await exchange(boxes, chunks, length);
  }
}

}  // namespace hearth::detail
