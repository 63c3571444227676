// Finds the fastest of cuDNN's plans by running them.

#include <fmt/ranges.h>

#include <limits>

#include "backend/cuda/cudnn_graph.hpp"
#include "base/check.hpp"

namespace hearth::detail::cuda::dnn {
namespace {

class TimedEvent {
 public:
  explicit TimedEvent(const CudaStream& stream) {
    cuda::check(driver().cuEventCreate(&handle_, CU_EVENT_DEFAULT), "create an event");
    cuda::check(driver().cuEventRecord(handle_, stream.handle()), "record an event");
  }
  TimedEvent(const TimedEvent&) = delete;
  TimedEvent& operator=(const TimedEvent&) = delete;
  ~TimedEvent() { check_release(driver().cuEventDestroy(handle_), "destroy an event"); }

  float milliseconds_since(const TimedEvent& start) const {
    float elapsed = 0;
    cuda::check(driver().cuEventSynchronize(handle_), "finish queued work");
    cuda::check(driver().cuEventElapsedTime(&elapsed, start.handle_, handle_), "time a plan");
    return elapsed;
  }

 private:
  CUevent handle_ = nullptr;
};

}  // namespace

std::optional<Plan> Library::fastest_plan(const Graph& graph, Filter accepts, const KernelKey& key,
                                          Pointers pointers) {
  constexpr int most_trials = 16;
  constexpr Index most_workspace = Index{1} << 28;
  if (gpu_.recorder().is_recording()) return first_plan(graph, accepts);
  std::optional<Plan> fastest;
  const auto hold_trials = [&] {
    int winner = -1;
    int trials = 0;
    float best = std::numeric_limits<float>::infinity();
    each_plan(
        graph, [&](const Engine& engine) { return !engine.compiles && accepts(engine); },
        [](int /*number*/) { return true; },
        [&](int number, Plan& plan) {
          if (plan.workspace_bytes > most_workspace) return false;
          const float time = milliseconds(plan, pointers);
          // One that is far behind is of a kind that cuDNN lists last.
          const bool is_hopeless = time > 8 * best && trials >= most_trials / 4;
          if (time < best) {
            best = time;
            winner = number;
            fastest = std::move(plan);
          }
          return ++trials == most_trials || is_hopeless;
        });
    return std::to_string(winner);
  };
  const Context& context = gpu_.context();
  const std::string name =
      fmt::format("cuDNN {} on {} with {}: {}", cudnnGetVersion(), context.architecture(),
                  context.multiprocessors(), fmt::join(key.begin(), key.end(), " "));
  const int winner = std::stoi(cached_on_disk(kernel_cache_folder(), "plan", name, hold_trials));
  if (fastest) return fastest;
  each_plan(
      graph, accepts, [&](int number) { return number == winner; },
      [&](int /*number*/, Plan& plan) {
        fastest = std::move(plan);
        return true;
      });
  return fastest ? std::move(fastest) : first_plan(graph, accepts);
}

/// Infinite for a plan that cannot run, as for want of memory.
float Library::milliseconds(const Plan& plan, Pointers pointers) {
  constexpr int runs = 4;
  constexpr std::size_t ballast_bytes = std::size_t{64} << 20;
  try {
    run(plan, pointers);
    // The GPU has work while the runs are queued, or they would be timed at the host's pace.
    const Buffer ballast(gpu_.context().memory(), ballast_bytes);
    for (int i = 0; i < 2 * runs; ++i) {
      cuda::check(
          driver().cuMemsetD8Async(device_address(ballast.data()), 0, ballast_bytes, stream_),
          "clear memory");
    }
    const TimedEvent start(gpu_.stream());
    for (int i = 0; i < runs; ++i) run(plan, pointers);
    return TimedEvent(gpu_.stream()).milliseconds_since(start) / runs;
  } catch (const DeviceError&) {
    return std::numeric_limits<float>::infinity();
  }
}

}  // namespace hearth::detail::cuda::dnn
