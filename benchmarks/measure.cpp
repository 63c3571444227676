#include "measure.hpp"

#include <algorithm>
#include <fstream>
#include <hearth/core/trace_region.hpp>

#include "timing.hpp"

namespace bench {
namespace {

namespace ht = hearth;

Timing time_runs(const Workload& workload, const ht::Communicator& comm, ht::Index calls) {
  return time_together(comm, [&] {
    for (ht::Index call = 0; call < calls; ++call) {
      const ht::TraceRegion region("run");
      workload.run();
    }
  });
}

void reset_peaks() {
  ht::empty_cache();
  ht::reset_peak_memory();
  std::ofstream("/proc/self/clear_refs") << "5";
}

double peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kilobytes) break;
  }
  return 1024 * kilobytes;
}

}  // namespace

Measurement measure(const Workload& workload, const ht::Communicator& comm, int repeats) {
  constexpr double least_seconds = 0.2;
  reset_peaks();
  ht::Index calls = workload.period;
  time_runs(workload, comm, repeats == 0 ? calls : std::max<ht::Index>(calls, 2));
  while (repeats > 0 && time_runs(workload, comm, calls).seconds < least_seconds) calls *= 2;
  std::vector<Timing> timings(std::max(repeats, 1));
  for (Timing& timing : timings) timing = time_runs(workload, comm, calls);
  std::ranges::sort(timings, {}, &Timing::seconds);
  const Timing& middle = timings[timings.size() / 2];
  const auto peak = static_cast<double>(ht::memory_stats().peak);
  const double resident = peak_resident_bytes();

  const auto of_each = [&](double own) {
    return comm.allgather(ht::Tensor::from_memory(&own, {}, ht::float64)).tolist<double>();
  };
  const auto a_run = [&](auto amount) {
    return static_cast<double>(amount) / static_cast<double>(calls);
  };
  const ht::CommunicationStats& traffic = middle.traffic;
  return {.seconds = a_run(middle.seconds + timings[(timings.size() - 1) / 2].seconds) / 2,
          .bytes = of_each(a_run(traffic.intranode_bytes + traffic.internode_bytes)),
          .internode_bytes = of_each(a_run(traffic.internode_bytes)),
          .messages = of_each(a_run(traffic.messages)),
          .wait_seconds = of_each(a_run(traffic.wait_seconds)),
          .peak_bytes = of_each(peak),
          .resident_bytes = of_each(resident),
          .samples = over_ranks(comm, static_cast<double>(workload.samples), ht::Reduce::Sum),
          .bytes_touched = over_ranks(comm, static_cast<double>(workload.bytes), ht::Reduce::Sum),
          .is_right = over_ranks(comm, workload.check() ? 1 : 0, ht::Reduce::Min) == 1};
}

}  // namespace bench
