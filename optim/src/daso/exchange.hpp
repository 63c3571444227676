#pragma once

#include "comm/nodes.hpp"
#include "daso/averaging.hpp"

namespace hearth::detail {

/// Averages a model between nodes, in the background. What travels is each node's difference from
/// the anchors, so rounding it loses no small update. On one node only the riders travel.
class NodeExchange {
 public:
  /// What a rank tells all others with each exchange.
  struct Riders {
    bool stop;
    Index batch;
    Index last_batch;
  };

  /// Collective.
  NodeExchange(const Communicator& comm, DType wire, Index message_elements);

  bool in_flight() const { return news_.has_value(); }
  /// The ranks of a node hold the same values, which are free to change on return. Collective.
  void start(std::vector<Anchored> tensors, const Riders& riders);
  /// Waits, makes the anchors the mean, and returns whether any rank asked to stop. If a rank had a
  /// fault, all throw a ValueError and the anchors stay.
  bool finish();
  /// Waits, and drops the result.
  void discard();

 private:
  /// A run of one tensor's elements, and where it lies on the wire.
  struct Span {
    std::size_t tensor;
    ElementRun elements;
    Tensor wire;
  };
  struct Piece {
    ElementRun run;
    Request arrival;
  };
  /// The sum of some spans, which is finite if all is well with them.
  struct Probe {
    Tensor total;
    std::vector<Span> spans;
  };

  void lay_out_wire();
  std::vector<Span> spans_of(ElementRun run) const;
  std::vector<Probe> send_pieces();
  std::vector<Probe> probe_parameters() const;
  /// 0 if there is none.
  Index find_fault(const std::vector<Probe>& probes) const;
  [[noreturn]] void report_fault(Index fault) const;

  Communicator comm_;
  /// The riders have a communicator of their own, to be read before the pieces have arrived.
  Communicator news_comm_;
  DType wire_dtype_;
  Index message_elements_;
  Tensor wire_;

  std::vector<Anchored> tensors_;
  std::vector<Index> offsets_;  ///< Of the tensors on the wire, and then its length.
  std::vector<Piece> pieces_;
  std::optional<Pending<Tensor>> news_;
};

}  // namespace hearth::detail
