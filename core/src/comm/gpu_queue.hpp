#pragma once

// Launches work on GPU links. NCCL deadlocks unless all ranks launch in one order, also across
// communicators, whose timing differs by rank. So ranks propose a time for each job from a logical
// clock, the latest proposal holds, and jobs start in the order of their times (Skeen's algorithm).
// A thread of its own starts them, since NCCL's calls may block.

#include <atomic>
#include <functional>

#include "backend/backend.hpp"
#include "backend/gpu_link.hpp"

namespace hearth::detail {

/// Working memory on a GPU, which jobs use one after another.
struct GpuScratch {
  Backend* backend;
  Buffer memory;
  Index bytes = 0;
  /// When its last user is done with it. After the making, only for the launching thread.
  std::shared_ptr<Event> free;
};

/// This rank's end of the link between some GPUs. All groups of those ranks share it.
struct LinkEnd {
  Backend* backend = nullptr;
  int rank = 0;
  int size = 0;
  std::string ticket;
  /// Made at the first job, by the launching thread, which alone uses it.
  std::unique_ptr<GpuLink> link;
};

struct GpuJob {
  std::shared_ptr<LinkEnd> end;
  std::uint64_t group = 0;  ///< Orders jobs with the same time.
  std::shared_ptr<GpuScratch> scratch;
  std::vector<std::function<void(GpuLink&)>> steps;
  /// When the steps are done. It may be read once `launched` is set.
  std::shared_ptr<Event> done;
  std::atomic<bool> launched = false;
};

namespace gpu_queue {

/// The end known by `key`, blank at first.
std::shared_ptr<LinkEnd> link_end(std::uint64_t key);

/// Returns this rank's proposal. All ranks must be sure to propose, since later jobs now wait.
std::uint64_t propose(const std::shared_ptr<GpuJob>& job);
void settle(const GpuJob& job, std::uint64_t time);

/// Ends the thread and all links, when no job is left.
void close();

}  // namespace gpu_queue
}  // namespace hearth::detail
