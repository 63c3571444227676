#include "comm/by_nodes.hpp"

namespace hearth::detail {
namespace {

/// On its own node, that is the owner.
int agent_of(const NodeLayout& layout, int owner, int node) {
  const std::vector<int>& home = layout.members(layout.node_of(owner));
  const auto place = std::lower_bound(home.begin(), home.end(), owner) - home.begin();
  // Each node starts at another agent, or the first would serve all nodes of one rank.
  const Index shift = node == layout.node_of(owner) ? 0 : layout.node_of(owner);
  const std::vector<int>& members = layout.members(node);
  return members[(place + shift) % std::ssize(members)];
}

/// The owners whose agent this rank is.
std::vector<int> clients_of(const NodeLayout& layout) {
  std::vector<int> clients;
  for (int owner = 0; owner < layout.size(); ++owner) {
    if (agent_of(layout, owner, layout.node()) == layout.rank()) clients.push_back(owner);
  }
  return clients;
}

/// One for each client and neighbour, and then one for each node.
Index box_count(const NodeLayout& layout) {
  return std::ssize(clients_of(layout)) * layout.local_size() + layout.node_count();
}

}  // namespace

Task allgather_by_nodes(Mover& mover, const std::vector<Bytes>& pieces) {
  const NodeLayout& layout = mover.layout();
  const int rank = layout.rank();
  const std::vector<int> clients = clients_of(layout);
  Parcels outgoing;
  Parcels incoming;
  for (int step = 1; step < layout.node_count(); ++step) {
    const int node = (layout.node() + step) % layout.node_count();
    outgoing.push_back({agent_of(layout, rank, node), pieces[rank]});
  }
  for (const int owner : clients) incoming.push_back({owner, pieces[owner]});
  co_await mover.transfer(outgoing, incoming);

  outgoing.clear();
  incoming.clear();
  for (const int owner : clients) {
    for (const int neighbour : layout.neighbours()) outgoing.push_back({neighbour, pieces[owner]});
  }
  for (int owner = 0; owner < layout.size(); ++owner) {
    incoming.push_back({agent_of(layout, owner, layout.node()), pieces[owner]});
  }
  co_await mover.transfer(outgoing, incoming);
}

Index scatter_scratch_bytes(const Reduction& reduction, const NodeLayout& layout) {
  return box_count(layout) * reduction.chunk_bytes();
}

Task scatter_by_nodes(Mover& mover, const Reduction& reduction) {
  const NodeLayout& layout = mover.layout();
  const int rank = layout.rank();
  const std::vector<int> clients = clients_of(layout);
  const Index length = reduction.chunk_bytes();
  const Scratch scratch = mover.scratch(scatter_scratch_bytes(reduction, layout));
  const Index item = itemsize(reduction.rule.dtype);
  PerRank<double> weights;
  for (const int neighbour : layout.neighbours()) weights.push_back(reduction.weights[neighbour]);
  const auto ones = PerRank<double>::filled(layout.node_count(), 1);
  const Index local_size = layout.local_size();

  for (Index round = 0, rounds = reduction.rounds(length); round < rounds; ++round) {
    const auto part = [&](int owner) { return chunk(reduction.slice(owner), round, length); };
    const auto box = [&](Index client, Index neighbour) {
      return chunk(scratch.bytes, client * local_size + neighbour, length)
          .first(part(clients[client]).size());
    };
    const auto term_from = [&](int node) {
      return chunk(scratch.bytes, std::ssize(clients) * local_size + node, length)
          .first(part(rank).size());
    };

    Parcels outgoing;
    Parcels incoming;
    for (int owner = 0; owner < layout.size(); ++owner) {
      outgoing.push_back({agent_of(layout, owner, layout.node()), part(owner)});
    }
    for (Index client = 0; client < std::ssize(clients); ++client) {
      for (Index n = 0; n < local_size; ++n) {
        incoming.push_back({layout.neighbours()[n], box(client, n)});
      }
    }
    co_await mover.transfer(outgoing, incoming);
    co_yield Step::busy;

    outgoing.clear();
    incoming.clear();
    for (Index client = 0; client < std::ssize(clients); ++client) {
      const int owner = clients[client];
      PerRank<const std::byte*> inputs;
      for (Index n = 0; n < local_size; ++n) {
        inputs.push_back(n == layout.local_rank() ? part(owner).data() : box(client, n).data());
      }
      const Bytes term =
          owner == rank ? term_from(layout.node()) : box(client, layout.local_rank());
      mover.combine(reduction.rule, inputs, weights, {term.data()}, std::ssize(term) / item);
      outgoing.push_back({owner, term});
    }
    PerRank<const std::byte*> terms;
    for (int node = 0; node < layout.node_count(); ++node) {
      incoming.push_back({agent_of(layout, rank, node), term_from(node)});
      terms.push_back(term_from(node).data());
    }
    co_await mover.transfer(outgoing, incoming);
    const Bytes result = chunk(reduction.kept, round, length);
    mover.combine(reduction.rule, terms, ones, {result.data()}, std::ssize(result) / item);
  }
}

}  // namespace hearth::detail
