#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "backend/cuda/driver.hpp"
#include "base/timeline.hpp"

namespace hearth::detail::cuda {

class Context;

/// Puts a GPU's work in the timeline, at the times when it ran there. Thread-safe.
class KernelClock {
 public:
  KernelClock(Context& context, int index);

  /// Times what is queued on `stream` during its life. The GPU is current meanwhile. A null stream,
  /// as for one that is being captured, leaves only the host's time for queueing.
  class Span {
   public:
    Span(KernelClock& clock, const char* name, CUstream stream);
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;
    ~Span();

   private:
    timeline::Span on_host_;
    KernelClock& clock_;
    const char* name_;
    CUstream stream_;
    CUevent start_ = nullptr;
  };

 private:
  struct Queued {
    const char* name;
    CUevent start;
    CUevent end;
  };

  CUevent mark(CUstream stream);
  void set_anchor();
  timeline::Time time_of(CUevent event) const;
  void report(bool waits);

  Context& context_;
  std::string track_;
  std::mutex mutex_;
  std::deque<Queued> queued_;
  std::vector<CUevent> spare_;
  /// An event on an idle stream, and so one whose time the host knows.
  CUstream idle_stream_ = nullptr;
  CUevent anchor_ = nullptr;
  timeline::Time anchor_time_ = 0;
  timeline::Time last_end_ = 0;
};

}  // namespace hearth::detail::cuda
