#pragma once

#include <atomic>
#include <future>

#include "streaming/windows.hpp"

namespace hearth::detail {

/// One window on its way from the file to the ranks that will use it. Its thread only reads and
/// does arithmetic: tensors and messages stay on the caller's, in the caller's order.
class Fetch {
 public:
  /// Starts to read if `in_background`. Not collective. `reader` must outlive it.
  Fetch(const RowReader& reader, const Blocking& blocking, const Schedule& schedule,
        const WindowKey& key, const Communicator& comm, bool in_background);
  Fetch(const Fetch&) = delete;
  Fetch& operator=(const Fetch&) = delete;
  /// Stops after the block that is being read.
  ~Fetch() { is_cancelled_ = true; }

  const WindowKey& key() const { return key_; }
  Index end() const { return window_.end(); }

  /// This rank's samples of the window in their order of use, on the host. Call it once.
  /// Collective, and a failure to read is an error on all ranks.
  std::vector<Tensor> finish(bool with_indices);

 private:
  void read(int rank, std::vector<std::byte*> memory) const;

  const RowReader& reader_;
  WindowKey key_;
  Communicator comm_;
  SampleWindow window_;
  std::vector<Tensor> fields_;
  std::exception_ptr error_;
  std::atomic<bool> is_cancelled_ = false;
  std::future<Route> route_;  // Last, so that it waits for its thread before the rest goes.
};

}  // namespace hearth::detail
