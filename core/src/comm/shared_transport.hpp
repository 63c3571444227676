#pragma once

#include "comm/segment.hpp"

namespace hearth::detail {

/// Roll calls, reductions and gathers through shared memory, for a group inside one node.
class SharedTransport : public Transport {
 public:
  /// `control` has `control_bytes(size)`.
  SharedTransport(MPI_Comm comm, const NodeLayout& layout, std::shared_ptr<Segment> control);
  static Index control_bytes(int size);

  Task roll_call(const Entry& entry, Bytes payload) override;
  std::size_t payload_limit() const override;
  const Entry& entry(int rank) const override;
  const std::byte* payload(int rank) const override;
  Task allgather(Bytes own, const std::vector<Bytes>& pieces) override;
  Task reduce(const Reduction& reduction) override;

 private:
  struct Slot;
  struct Mailbox;

  Mailbox& mailbox(int rank) const;
  Slot& slot(int rank) const;
  Task await_entries() const;
  Task barrier();
  Task reduce_in_place(const Reduction& reduction, const PerRank<std::byte*>& mapped);
  Task reduce_staged(const Reduction& reduction);

  std::shared_ptr<Segment> control_;
  std::shared_ptr<Segment> staging_;  ///< Made at first need.
  bool staging_tried_ = false;
  std::uint64_t roll_calls_ = 0;
  std::uint64_t barriers_ = 0;
};

}  // namespace hearth::detail
