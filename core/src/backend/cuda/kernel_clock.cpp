#include "backend/cuda/kernel_clock.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <hearth/core/error.hpp>

#include "backend/cuda/context.hpp"

// The driver's errors are left for the program's own next call to meet.

namespace hearth::detail::cuda {

KernelClock::KernelClock(Context& context, int index)
    : context_(context), track_("gpu:" + std::to_string(index)) {}

KernelClock::Span::Span(KernelClock& clock, const char* name, CUstream stream)
    : on_host_(name, timeline::Category::region), clock_(clock), name_(name), stream_(stream) {
  if (stream == nullptr || !timeline::is_on()) return;
  const std::lock_guard lock(clock.mutex_);
  clock.report(false);
  start_ = clock.mark(stream);
}

KernelClock::Span::~Span() {
  if (start_ == nullptr) return;
  const std::lock_guard lock(clock_.mutex_);
  clock_.queued_.push_back({name_, start_, clock_.mark(stream_)});
}

CUevent KernelClock::mark(CUstream stream) {
  CUevent event = nullptr;
  if (spare_.empty()) {
    driver().cuEventCreate(&event, CU_EVENT_DEFAULT);
  } else {
    event = spare_.back();
    spare_.pop_back();
  }
  driver().cuEventRecord(event, stream);
  return event;
}

void KernelClock::set_anchor() {
  if (idle_stream_ == nullptr) {
    driver().cuStreamCreateWithPriority(&idle_stream_, CU_STREAM_NON_BLOCKING, 0);
    timeline::before_close([this] {
      try {
        const auto current = context_.select();
        const std::lock_guard lock(mutex_);
        report(true);
      } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): `exit` ends the driver first.
      }
    });
  } else {
    spare_.push_back(anchor_);
  }
  anchor_ = mark(idle_stream_);
  driver().cuEventSynchronize(anchor_);
  anchor_time_ = timeline::now();
}

timeline::Time KernelClock::time_of(CUevent event) const {
  float milliseconds = 0;
  driver().cuEventElapsedTime(&milliseconds, anchor_, event);
  return anchor_time_ + std::llround(1e6 * milliseconds);
}

void KernelClock::report(bool waits) {
  // The driver gives a float, which is exact enough only near the anchor.
  constexpr timeline::Time anchor_life = 2'000'000'000;
  if (timeline::now() - anchor_time_ > anchor_life) set_anchor();
  for (; !queued_.empty(); queued_.pop_front()) {
    const Queued& work = queued_.front();
    const auto query = waits ? driver().cuEventSynchronize : driver().cuEventQuery;
    if (query(work.end) != CUDA_SUCCESS) return;
    const timeline::Time start = std::max(time_of(work.start), last_end_);
    last_end_ = std::max(time_of(work.end), start);
    const std::array<timeline::Slice, 1> slice{
        {{work.name, timeline::Category::compute, start, last_end_}}};
    timeline::add_to_track(track_, slice);
    spare_.insert(spare_.end(), {work.start, work.end});
  }
}

}  // namespace hearth::detail::cuda
