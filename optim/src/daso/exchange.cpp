#include "daso/exchange.hpp"

#include <algorithm>
#include <cmath>
#include <hearth/core/tensor_functions.hpp>

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "daso/assign.hpp"

namespace hearth::detail {
namespace {

/// Each is the largest of all ranks'.
struct News {
  Index stop;
  Index fault;
  Index batch, negated_batch;
  Index last_batch, negated_last_batch;
};

enum class Fault : std::uint8_t { too_far, not_finite, count };

/// Pieces travel while the next are packed, and are unpacked while the next travel. Each should
/// still give every rank a sizeable message.
Index piece_length(Index total, int ranks) {
  constexpr Index most_pieces = 16;
  return round_up(std::max({Index{1} << 20, Index{ranks} << 16, ceil_div(total, most_pieces)}), 64);
}

/// What differences count from. A buffer may be infinite, as a mask is.
Expr base_of(Expr anchor, bool is_buffer) {
  return is_buffer ? where(isfinite(anchor), anchor, 0) : anchor;
}

Tensor elements_of(const Tensor& x, ElementRun run) {
  return x.reshape({-1}).narrow(0, run.start, run.length);
}

}  // namespace

NodeExchange::NodeExchange(const Communicator& comm, DType wire, Index message_elements)
    : comm_(comm.duplicate()),
      news_comm_(comm.duplicate()),
      wire_dtype_(wire),
      message_elements_(message_elements) {}

void NodeExchange::start(std::vector<Anchored> tensors, const Riders& riders) {
  tensors_ = std::move(tensors);
  const Index fault = find_fault(comm_.node_count() > 1 ? send_pieces() : probe_parameters());
  News own{riders.stop ? 1 : 0, fault, riders.batch, -riders.batch, riders.last_batch,
           -riders.last_batch};
  const Tensor words = Tensor::from_memory(&own, {sizeof own / sizeof(Index)}, int64).clone();
  news_ = news_comm_.iallreduce(words, Reduce::Max);
  for (Anchored& x : tensors_) x.live = Tensor();
}

void NodeExchange::lay_out_wire() {
  offsets_ = {0};
  for (const Anchored& x : tensors_) offsets_.push_back(offsets_.back() + x.live.size());
  const Shape shape{offsets_.back()};
  const Device device = tensors_.empty() ? cpu : tensors_[0].anchor.device();
  if (wire_.defined() && wire_.shape() == shape && wire_.device() == device) return;
  wire_ = device.is_cpu() ? comm_.empty_shared(shape, wire_dtype_)
                          : Tensor::empty(shape, {wire_dtype_, device});
}

std::vector<NodeExchange::Span> NodeExchange::spans_of(ElementRun run) const {
  std::vector<Span> spans;
  for (std::size_t number = 0; number < tensors_.size(); ++number) {
    const Index start = std::max(run.start, offsets_[number]);
    const Index length = std::min(run.end(), offsets_[number + 1]) - start;
    if (length <= 0) continue;
    spans.push_back({number, {start - offsets_[number], length}, wire_.narrow(0, start, length)});
  }
  return spans;
}

std::vector<NodeExchange::Probe> NodeExchange::send_pieces() {
  lay_out_wire();
  // Once, and not for each piece, where that takes a copy.
  for (Anchored& x : tensors_) x.live = x.live.to(wire_.device()).contiguous();
  std::vector<Probe> probes;
  const Index length = piece_length(wire_.size(), comm_.size());
  for (Index start = 0; start < wire_.size(); start += length) {
    const ElementRun run{start, std::min(length, wire_.size() - start)};
    ElementRun share = share_of_node(comm_, run.length);
    share.start += start;
    std::vector<Span> spans = spans_of(share);
    for (const Span& span : spans) {
      const Anchored& x = tensors_[span.tensor];
      assign(span.wire, elements_of(x.live, span.elements), elements_of(x.anchor, span.elements),
             [&](Expr own, Expr anchor) { return own - base_of(anchor, x.is_buffer); });
    }
    probes.push_back({sum(elements_of(wire_, share), {}, {.dtype = float32}), std::move(spans)});
    pieces_.push_back({run, imean_of_nodes(comm_, elements_of(wire_, run), message_elements_)});
  }
  return probes;
}

std::vector<NodeExchange::Probe> NodeExchange::probe_parameters() const {
  // The ranks hold the same values, so they take the tensors in turn.
  std::vector<Probe> probes;
  for (std::size_t number = comm_.rank(); number < tensors_.size(); number += comm_.size()) {
    const Anchored& x = tensors_[number];
    if (!x.is_buffer) probes.push_back({sum(x.live), {{number, {0, x.live.size()}, {}}}});
  }
  return probes;
}

Index NodeExchange::find_fault(const std::vector<Probe>& probes) const {
  for (const auto& [total, spans] : probes) {
    if (std::isfinite(total.item<double>())) continue;
    for (const Span& span : spans) {
      const Anchored& x = tensors_[span.tensor];
      const Tensor own = elements_of(x.live, span.elements);
      const auto code = [&](Fault fault) {
        const Index place = static_cast<Index>(span.tensor) * comm_.node_count() + comm_.node();
        return 1 + place * static_cast<Index>(Fault::count) + static_cast<Index>(fault);
      };
      if (!x.is_buffer && !all(isfinite(own))) return code(Fault::not_finite);
      if (!span.wire.defined()) continue;
      const auto overflows = [&](Expr value, Expr anchor) {
        return isfinite(value) &
               ~isfinite((value - base_of(anchor, x.is_buffer)).astype(wire_dtype_));
      };
      if (any(fuse(overflows, own, elements_of(x.anchor, span.elements))))
        return code(Fault::too_far);
    }
  }
  return 0;
}

void NodeExchange::report_fault(Index fault) const {
  const Index place = (fault - 1) / static_cast<Index>(Fault::count);
  const Index node = place % comm_.node_count();
  const std::string& name = tensors_[place / comm_.node_count()].name;
  if ((fault - 1) % static_cast<Index>(Fault::count) == static_cast<Index>(Fault::not_finite)) {
    fail<ValueError>(
        "DASO: the parameter \"{}\" is not finite on node {}; lower the learning rate, or go back "
        "to a saved state",
        name, node);
  }
  fail<ValueError>(
      "DASO: on node {}, \"{}\" has moved further than {} can hold; use another downcast_type",
      node, name, wire_dtype_);
}

bool NodeExchange::finish() {
  News news{};
  Tensor::from_memory(&news, {sizeof news / sizeof(Index)}, int64).copy_(news_.value().wait());
  const bool in_step =
      news.batch == -news.negated_batch && news.last_batch == -news.negated_last_batch;
  if (!in_step || news.fault != 0) discard();
  if (!in_step) {
    fail<ValueError>(
        "DASO: the ranks are at batches {} to {}, with a last_batch of {} to {}; all must set the "
        "same, and step equally often",
        -news.negated_batch, news.batch, -news.negated_last_batch, news.last_batch);
  }
  if (news.fault != 0) report_fault(news.fault);

  for (Piece& piece : pieces_) {
    piece.arrival.wait();
    for (const Span& span : spans_of(piece.run)) {
      const Anchored& x = tensors_[span.tensor];
      const Tensor anchor = elements_of(x.anchor, span.elements);
      assign(anchor, anchor, span.wire,
             [&](Expr old, Expr change) { return base_of(old, x.is_buffer) + change; });
    }
  }
  discard();
  return news.stop != 0;
}

void NodeExchange::discard() {
  if (news_) std::exchange(news_, {})->wait();
  for (Piece& piece : std::exchange(pieces_, {})) piece.arrival.wait();
}

}  // namespace hearth::detail
