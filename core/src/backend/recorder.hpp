#pragma once

#include <memory>

namespace hearth::detail {

/// Kernels that were recorded, with their arguments.
class KernelGraph {
 public:
  virtual ~KernelGraph() = default;
  /// Queues them all on the device's stream.
  virtual void launch() = 0;
};

/// Between `begin` and `end`, the calling thread's kernels are recorded and do not run. Whatever
/// would wait for them, or copy from or to the host, is a ValueError.
class Recorder {
 public:
  virtual ~Recorder() = default;
  virtual void begin() = 0;
  /// Null if there were none.
  virtual std::unique_ptr<KernelGraph> end() = 0;
  /// Ends without a result, if it has begun.
  virtual void abandon() noexcept = 0;
  /// While paused, kernels run at once, and so ahead of those recorded so far.
  virtual void set_paused(bool paused) = 0;
};

}  // namespace hearth::detail
