#pragma once

#include <atomic>
#include <thread>

#include "backend/cuda/stream.hpp"
#include "backend/recorder.hpp"

namespace hearth::detail::cuda {

/// Records on a stream of its own, so that other threads can go on using the main one.
class CudaRecorder final : public Recorder {
 public:
  CudaRecorder(Context& context, CudaStream& main);

  void begin() override;
  std::unique_ptr<KernelGraph> end() override;
  void abandon() noexcept override;
  void set_paused(bool paused) override;

  /// Where the calling thread's kernels go.
  CudaStream& stream() const { return is_recording() ? *recorded_ : main_; }
  bool is_recording() const {
    return thread_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }
  bool has_recorded() const { return recorded_ != nullptr; }

 private:
  CUresult finish(CUgraph& graph);

  Context& context_;
  CudaStream& main_;
  std::unique_ptr<CudaStream> recorded_;
  std::atomic<std::thread::id> thread_;
  bool has_begun_ = false;
};

}  // namespace hearth::detail::cuda
