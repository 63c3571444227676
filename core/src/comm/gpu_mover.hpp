#pragma once

#include "comm/gpu_queue.hpp"
#include "comm/group.hpp"

namespace hearth::detail {

/// Moves data from GPU to GPU. It only notes the steps of a collective, which then run as one job,
/// or one for each paced phase. It combines nothing but floating sums.
class GpuMover final : public Mover {
 public:
  /// What a rank brings to a collective. It is all made at the call, where a failure can be thrown,
  /// and where waiting for an allocator holds up no other rank's launches.
  struct Offer {
    Backend* backend = nullptr;
    /// When the data has been computed; null if there is none.
    std::shared_ptr<Event> ready;
    std::shared_ptr<GpuScratch> scratch;
  };
  static Offer make_offer(Group& group, Backend& backend, std::shared_ptr<Event> ready,
                          Index scratch_bytes);
  /// Whether it is NCCL's own sum, which needs no scratch.
  static bool leaves_to_nccl(const Reduction& reduction, const NodeLayout& layout);

  /// After a roll call, makes a mover if every rank has offered a GPU of its own.
  static Task open(Group& group, const Offer& offer, std::unique_ptr<GpuMover>& result);
  GpuMover(Group& group, std::shared_ptr<LinkEnd> end, const Offer& offer);

  void copy(Bytes target, Bytes source) override;
  void combine(const CombineRule& rule, const PerRank<const std::byte*>& inputs,
               const PerRank<double>& weights, const PerRank<std::byte*>& outputs,
               Index count) override;
  Scratch scratch(Index bytes) override;
  Task pace() override;
  Task reduce(const Reduction& reduction) override;

  /// Agrees with the other ranks on the job's place in the order of all jobs.
  Task submit();
  /// When the job is done; null until it has been launched.
  std::shared_ptr<Event> completion() const;

 private:
  Task carry(const Parcels& outgoing, const Parcels& incoming) override;

  Group& group_;
  std::shared_ptr<GpuJob> job_;
};

}  // namespace hearth::detail
