#pragma once

#include "comm/gpu_queue.hpp"
#include "comm/group.hpp"

namespace hearth::detail {

/// Moves data from GPU to GPU. It only notes the steps of a collective, which then run as one job.
/// It combines nothing but floating sums.
class GpuMover final : public Mover {
 public:
  /// After a roll call, makes a mover if every rank has offered a GPU of its own. The job starts
  /// when the work queued on `backend` before `ready`, if any, is done.
  static Task open(Group& group, Backend& backend, std::shared_ptr<Event> ready,
                   std::unique_ptr<GpuMover>& result);
  GpuMover(Group& group, std::shared_ptr<LinkEnd> end);

  void copy(Bytes target, Bytes source) override;
  void combine(const CombineRule& rule, const PerRank<const std::byte*>& inputs,
               const PerRank<double>& weights, const PerRank<std::byte*>& outputs,
               Index count) override;
  Scratch scratch(Index bytes) override;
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
