#pragma once

#include "capture/recording.hpp"
#include "comm/call.hpp"
#include "comm/gpu_mover.hpp"
#include "comm/progress.hpp"

namespace hearth::detail {

/// Every collective opens with a roll call, in which the ranks compare their calls and short data
/// rides along. Only if all agree does the body run; otherwise all get the same error.
class Collective : public Operation {
 public:
  using Operation::Operation;

  std::string describe() const override { return call.describe(); }

  /// Whether the group has one rank. Then the result is made at the call, and nothing is launched.
  bool alone() const { return group->size == 1; }
  Transport& transport() const { return *group->transport; }
  /// Whether this much data from each rank fits in the roll call.
  bool is_short(Index bytes) const {
    return static_cast<std::size_t>(bytes) <= transport().payload_limit();
  }

  /// Enters this rank's GPU for the link, or starts the copy of its data to the host.
  void offer_gpu_or_stage();
  /// Holds the roll call, and sets `error` if a rank refuses or differs.
  Task agree();

  /// For the body: the GPUs' link if all ranks have offered it, and otherwise the transport.
  Mover& mover() const { return gpu_mover ? static_cast<Mover&>(*gpu_mover) : transport(); }
  /// For the body: where the mover finds data that `buffers` has handed out.
  Bytes resolve(Bytes data) const { return buffers.resolve(data); }
  std::vector<Bytes> resolve(std::vector<Bytes> pieces) const {
    for (Bytes& piece : pieces) piece = resolve(piece);
    return pieces;
  }

  Call call;
  Entry entry;
  Bytes payload;
  /// This rank's reason not to take part, from `encode_error`.
  std::string refusal;
  Task body;
  /// Whether a GpuMover could run the body.
  bool suits_gpus = false;
  /// What it would need there.
  Index scratch_bytes = 0;
  GpuMover::Offer offer;
  std::unique_ptr<GpuMover> gpu_mover;

 private:
  Task explain_disagreement();
};

Request launch_collective(const std::shared_ptr<Collective>& collective);
/// Throws on this rank and, at their `wait`, on all others.
[[noreturn]] void refuse_collective(const std::shared_ptr<Collective>& collective,
                                    const std::exception_ptr& reason);

/// `prepare` checks the arguments and fills in the Collective. What it throws, all ranks throw.
template <class Prepare>
Request start_collective(const std::shared_ptr<Group>& group, const char* name,
                         const Prepare& prepare) {
  group->check_open(name);
  if (group->size == 1) {
    Collective collective(group);
    collective.call.name = name;
    prepare(collective);
    return {};
  }
  const auto collective = std::make_shared<Collective>(group);
  collective->call.name = name;
  try {
    refuse_recording("communicate, except through DataParallel; use outside_capture");
    prepare(*collective);
    collective->offer_gpu_or_stage();
  } catch (...) {
    refuse_collective(collective, std::current_exception());
  }
  return launch_collective(collective);
}

/// The blocking form of what `start` starts.
template <class Start>
auto blocking(const Start& start) {
  const progress::Blocking scope;
  return start().wait();
}

/// The body of a collective that sends `outgoing[r]` to each rank r, and fills `incoming[r]`.
Task move_pieces(Collective& collective, std::vector<Bytes> outgoing, std::vector<Bytes> incoming,
                 std::optional<Index> longest = std::nullopt);

// Checks of arguments. They name the collective in their errors.

void check_defined(const char* op, const Tensor& x);
/// The shape of one row of `x`, which must have an axis.
Shape row_shape(const char* op, const Tensor& x);
/// The sum of `counts`, which must hold a number of rows for each rank.
Index checked_total(const Collective& collective, const Counts& counts);
void check_rows(const char* op, const Tensor& x, Index expected);

inline Shape with_rows(Index rows, Shape row) {
  row.insert_at(0, rows);
  return row;
}

}  // namespace hearth::detail
