#include "comm/two_level.hpp"

#include <atomic>

#include "base/shapes.hpp"
#include "comm/relay.hpp"
#include "comm/stats.hpp"

namespace hearth::detail {
namespace {

/// The length of each of `parts` parts. They start on cache lines.
Index part_length(Index whole, Index parts) { return round_up(ceil_div(whole, parts), 64); }

/// Parts `first` to `last`, the latter left out.
ElementRun parts_of(ElementRun whole, Index parts, Index first, Index last) {
  const Index length = part_length(whole.length, parts);
  const Index start = std::min(first * length, whole.length);
  return {whole.start + start, std::min(last * length, whole.length) - start};
}

/// The data is cut into as many lanes as the fullest node has ranks, and every node deals them out
/// among its own. So on unequal nodes, too, a lane has one holder on each.
class Lanes {
 public:
  Lanes(const NodeLayout& nodes, Index count) : nodes_(nodes), whole_{0, count} {}

  /// The first lane that a rank of this node holds.
  Index first(int local_rank) const {
    return ceil_div(Index{local_rank} * nodes_.widest(), nodes_.local_size());
  }
  ElementRun lane(Index number) const {
    return parts_of(whole_, nodes_.widest(), number, number + 1);
  }
  ElementRun share(int local_rank) const {
    return parts_of(whole_, nodes_.widest(), first(local_rank), first(local_rank + 1));
  }
  int holder(Index lane, int node) const {
    const std::vector<int>& ranks = nodes_.members(node);
    return ranks[lane * std::ssize(ranks) / nodes_.widest()];
  }

 private:
  const NodeLayout& nodes_;
  ElementRun whole_;
};

Bytes elements(Bytes data, ElementRun run, DType dtype) {
  return data.subspan(run.start * itemsize(dtype), run.length * itemsize(dtype));
}

PerRank<double> weights_of(const std::vector<int>& ranks, const PerRank<double>& weights) {
  PerRank<double> chosen;
  for (const int rank : ranks) chosen.push_back(weights[rank]);
  return chosen;
}

Index round_length(const TwoLevelReduction& reduction) {
  const Index bytes = std::ssize(reduction.data);
  return (reduction.starts_from_nodes ? bytes : std::min(bytes, round_bytes)) /
         itemsize(reduction.rule.dtype);
}

/// One rank's part in the reduction of a run of the data.
class Round {
 public:
  Round(const TwoLevelReduction& reduction, const NodeLayout& nodes, ElementRun run)
      : reduction_(reduction),
        nodes_(nodes),
        dtype_(reduction.rule.dtype),
        wire_(reduction.wire),
        offset_(run.start * itemsize(dtype_)),
        data_(elements(reduction.data, run, dtype_)),
        lanes_(nodes, run.length),
        first_lane_(lanes_.first(nodes.local_rank())),
        last_lane_(lanes_.first(nodes.local_rank() + 1)),
        share_(lanes_.share(nodes.local_rank())),
        // Two nodes swap whole lanes and both combine, which is the same bytes in half the steps.
        cells_(nodes.node_count() == 2 ? 1 : nodes.node_count()),
        lane_length_(part_length(run.length, nodes.widest())),
        cell_length_(part_length(lane_length_, cells_)) {}

  /// No shorter round needs more.
  Index scratch_bytes() const {
    const Index in_node = sends_in_node() ? (nodes_.local_size() - 1) * share_bound() : 0;
    const Index across = (last_lane_ - first_lane_) * (nodes_.node_count() - 1) * cell_length_;
    return term_bytes() + std::max(in_node * itemsize(dtype_), across * itemsize(wire_));
  }

  Task run(Mover& mover, Bytes scratch) {
    mover_ = &mover;
    term_ = wire_ == dtype_ ? elements(data_, share_, dtype_) : scratch.first(term_bytes());
    inbox_ = scratch.subspan(term_bytes());
    if (!reduction_.starts_from_nodes) co_await combine_in_node();
    co_await combine_across_nodes();
    co_await spread_in_node();
  }

 private:
  bool is_mapped() const { return !reduction_.mapped.empty(); }
  bool sends_in_node() const { return !is_mapped() && !reduction_.starts_from_nodes; }
  Index share_bound() const { return (last_lane_ - first_lane_) * lane_length_; }
  Index term_bytes() const { return wire_ == dtype_ ? 0 : share_bound() * itemsize(wire_); }
  Bytes share(int local_rank) const { return elements(data_, lanes_.share(local_rank), dtype_); }
  std::byte* mapped_share(int local_rank) const {
    return reduction_.mapped[local_rank] + offset_ + share_.start * itemsize(dtype_);
  }

  Task combine_in_node() {
    const Bytes own = share(nodes_.local_rank());
    PerRank<const std::byte*> inputs;
    Parcels outgoing;
    Parcels incoming;
    for (int local = 0; local < nodes_.local_size(); ++local) {
      if (local == nodes_.local_rank()) {
        inputs.push_back(own.data());
      } else if (is_mapped()) {
        inputs.push_back(mapped_share(local));
        stats::count_sent_in_node(std::ssize(share(local)));
      } else {
        const int peer = nodes_.neighbours()[local];
        outgoing.push_back({peer, share(local)});
        incoming.push_back({peer, chunk(inbox_, std::ssize(incoming), std::ssize(own))});
        inputs.push_back(incoming.back().data.data());
      }
    }
    co_await mover_->transfer(outgoing, incoming);
    co_yield Step::busy;
    mover_->combine({.dtype = dtype_, .op = reduction_.rule.op, .result = wire_}, inputs,
                    weights_of(nodes_.neighbours(), reduction_.weights), {term_.data()},
                    share_.length);
  }

  /// The part of a lane's term that `node` combines.
  Bytes cell(Index lane, int node) const {
    ElementRun run = parts_of(lanes_.lane(lane), cells_, node % cells_, node % cells_ + 1);
    run.start -= share_.start;
    return elements(term_, run, wire_);
  }

  /// Where another node's term for this rank's cell of a lane arrives.
  Bytes box(Index lane, int node) const {
    const Index number =
        (lane - first_lane_) * (nodes_.node_count() - 1) + node - (node > nodes_.node() ? 1 : 0);
    return chunk(inbox_, number, cell_length_ * itemsize(wire_))
        .first(cell(lane, nodes_.node()).size());
  }

  /// Sends `outgoing(lane, node)` to the lane's holder on each other node, and receives likewise.
  template <class Outgoing, class Incoming>
  Task swap_with_holders(const Outgoing& outgoing, const Incoming& incoming) {
    const Index longest =
        std::min(reduction_.message_elements.value_or(lane_length_), lane_length_);
    if (longest == lane_length_ &&
        is_worth_relaying(*mover_, nodes_.node_count(), cell_length_ * itemsize(wire_))) {
      return relay_to_holders(outgoing, incoming);
    }
    const auto add = [limit = longest * itemsize(wire_)](Parcels& parcels, int peer, Bytes data) {
      for (Index i = 0; i * limit < std::ssize(data); ++i) {
        parcels.push_back({peer, chunk(data, i, limit)});
      }
    };
    Parcels sent;
    Parcels received;
    for (Index lane = first_lane_; lane < last_lane_; ++lane) {
      for (int distance = 1; distance < nodes_.node_count(); ++distance) {
        const int node = (nodes_.node() + distance) % nodes_.node_count();
        add(sent, lanes_.holder(lane, node), outgoing(lane, node));
        add(received, lanes_.holder(lane, node), incoming(lane, node));
      }
    }
    return mover_->transfer(std::move(sent), std::move(received));
  }

  /// All ranks take their lanes in rising order, so none waits in a circle.
  template <class Outgoing, class Incoming>
  Task relay_to_holders(Outgoing outgoing, Incoming incoming) {
    for (Index lane = first_lane_; lane < last_lane_; ++lane) {
      std::vector<int> holders;
      std::vector<Bytes> sent;
      std::vector<Bytes> received;
      for (int node = 0; node < nodes_.node_count(); ++node) {
        holders.push_back(lanes_.holder(lane, node));
        sent.push_back(outgoing(lane, node));
        received.push_back(node == nodes_.node() ? Bytes() : incoming(lane, node));
      }
      co_await relay(*mover_, holders, sent, received, cell_length_ * itemsize(wire_));
    }
  }

  Task combine_across_nodes() {
    const auto cell_of = [&](Index lane, int node) { return cell(lane, node); };
    const auto own_cell = [&](Index lane, int /*node*/) { return cell(lane, nodes_.node()); };
    const auto box_of = [&](Index lane, int node) { return box(lane, node); };
    co_await swap_with_holders(cell_of, box_of);
    co_yield Step::busy;
    PerRank<double> weights;
    for (int node = 0; node < nodes_.node_count(); ++node) {
      const int first_rank = nodes_.members(node)[0];
      weights.push_back(reduction_.starts_from_nodes ? reduction_.weights[first_rank] : 1);
    }
    for (Index lane = first_lane_; lane < last_lane_; ++lane) {
      const Bytes own = cell(lane, nodes_.node());
      PerRank<const std::byte*> inputs;
      for (int node = 0; node < nodes_.node_count(); ++node) {
        inputs.push_back((node == nodes_.node() ? own : box(lane, node)).data());
      }
      mover_->combine({wire_, reduction_.rule.op}, inputs, weights, {own.data()},
                      std::ssize(own) / itemsize(wire_));
    }
    if (reduction_.starts_from_nodes) co_await mover_->pace();
    if (cells_ == 1) co_return;
    co_await swap_with_holders(own_cell, cell_of);
    if (reduction_.starts_from_nodes) co_await mover_->pace();
  }

  Task spread_in_node() {
    const Bytes own = share(nodes_.local_rank());
    PerRank<std::byte*> outputs;
    if (wire_ != dtype_) outputs.push_back(own.data());
    // Through mapped memory, a byte says that a rank is done with the others' data.
    std::vector<std::byte> signals(is_mapped() ? nodes_.local_size() : 0);
    Parcels outgoing;
    Parcels incoming;
    for (int local = 0; local < nodes_.local_size(); ++local) {
      if (local == nodes_.local_rank()) continue;
      const int peer = nodes_.neighbours()[local];
      outgoing.push_back({peer, is_mapped() ? bytes_of(signals[nodes_.local_rank()]) : own});
      incoming.push_back({peer, is_mapped() ? bytes_of(signals[local]) : share(local)});
      if (!is_mapped()) continue;
      outputs.push_back(mapped_share(local));
      stats::count_sent_in_node(std::ssize(own));
    }
    if (!outputs.empty()) {
      mover_->combine({.dtype = wire_, .op = reduction_.rule.op, .result = dtype_}, {term_.data()},
                      {1.0}, outputs, share_.length);
    }
    std::atomic_thread_fence(std::memory_order_release);
    co_await mover_->transfer(outgoing, incoming);
    std::atomic_thread_fence(std::memory_order_acquire);
  }

  const TwoLevelReduction& reduction_;
  Mover* mover_ = nullptr;
  const NodeLayout& nodes_;
  DType dtype_;
  DType wire_;
  Index offset_;
  Bytes data_;
  Lanes lanes_;
  Index first_lane_;
  Index last_lane_;
  ElementRun share_;
  int cells_;
  Index lane_length_;
  Index cell_length_;
  Bytes term_;  ///< The node's term for this rank's share, and later the total.
  Bytes inbox_;
};

}  // namespace

ElementRun share_of_node(const NodeLayout& nodes, Index count) {
  return Lanes(nodes, count).share(nodes.local_rank());
}

Index TwoLevelReduction::scratch_bytes(const NodeLayout& nodes) const {
  return Round(*this, nodes, {0, round_length(*this)}).scratch_bytes();
}

Task TwoLevelReduction::run(Mover& mover, const NodeLayout& nodes) const {
  const Index count = std::ssize(data) / itemsize(rule.dtype);
  const Index length = round_length(*this);
  const Scratch scratch = mover.scratch(scratch_bytes(nodes));
  for (Index start = 0; start < count; start += length) {
    Round round(*this, nodes, {start, std::min(length, count - start)});
    co_await round.run(mover, scratch.bytes);
  }
}

void TwoLevelReduction::combine_alone(const NodeLayout& nodes,
                                      const PerRank<const std::byte*>& inputs) const {
  const Index count = std::ssize(data) / itemsize(rule.dtype);
  std::vector<std::byte> memory(nodes.node_count() * count * itemsize(wire));
  PerRank<const std::byte*> terms;
  for (int node = 0; node < nodes.node_count(); ++node) {
    PerRank<const std::byte*> own;
    for (const int rank : nodes.members(node)) own.push_back(inputs[rank]);
    std::byte* term = memory.data() + node * count * itemsize(wire);
    combine({.dtype = rule.dtype, .op = rule.op, .result = wire}, own,
            weights_of(nodes.members(node), weights), {term}, count);
    terms.push_back(term);
  }
  combine({wire, rule.op}, terms, PerRank<double>::filled(terms.size(), 1), {memory.data()}, count);
  combine({.dtype = wire, .op = rule.op, .result = rule.dtype}, {memory.data()}, {1.0},
          {data.data()}, count);
}

}  // namespace hearth::detail
