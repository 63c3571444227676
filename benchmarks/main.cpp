// Times cases on all ranks, and prints one JSON line for each: mpiexec -n 2 hearth-bench lenet

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <hearth/core/communicator.hpp>
#include <hearth/core/environment.hpp>

#include "cases.hpp"
#include "flags.hpp"

namespace bench {
namespace {

namespace ht = hearth;

/// The slowest rank's time for one of `calls` runs.
double seconds_per_run(const Workload& workload, ht::Index calls) {
  const auto world = ht::Communicator::world();
  ht::synchronize();
  world.barrier();
  const auto start = std::chrono::steady_clock::now();
  for (ht::Index call = 0; call < calls; ++call) workload.run();
  ht::synchronize();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const auto slowest = ht::Tensor::full({}, elapsed.count(), {ht::float64, ht::cpu});
  world.allreduce(slowest, ht::Reduce::Max);
  return slowest.item<double>() / static_cast<double>(calls);
}

double median_seconds(const Workload& workload, int repeats) {
  constexpr double seconds_per_repeat = 0.4;
  seconds_per_run(workload, 2);
  ht::Index calls = 1;
  while (seconds_per_run(workload, calls) * static_cast<double>(calls) < seconds_per_repeat / 2)
    calls *= 2;
  std::vector<double> times(repeats);
  for (double& time : times) time = seconds_per_run(workload, calls);
  std::sort(times.begin(), times.end());
  return (times[repeats / 2] + times[(repeats - 1) / 2]) / 2;
}

void report(const std::string& name, const Workload& workload, int repeats) {
  ht::reset_peak_memory();
  const double seconds = median_seconds(workload, repeats);
  const std::size_t peak = ht::memory_stats().peak;
  if (!workload.check()) throw ht::Error(name + ": the result is wrong");
  const auto world = ht::Communicator::world();
  if (world.rank() != 0) return;
  std::string line =
      fmt::format(R"({{"case": "{}", "device": "{}", "ranks": {}, "threads": {}, "ms": {:.6g})",
                  name, ht::get_device().is_cpu() ? "cpu" : "gpu", world.size(),
                  ht::get_num_threads(), 1e3 * seconds);
  const auto add_rate = [&](const char* key, double amount) {
    if (amount > 0) line += fmt::format(R"(, "{}": {:.1f})", key, amount * world.size() / seconds);
  };
  add_rate("samples_per_second", static_cast<double>(workload.samples));
  add_rate("gb_per_second", static_cast<double>(workload.bytes) / 1e9);
  fmt::print(R"({}, "peak_mb": {:.0f}}})"
             "\n",
             line, static_cast<double>(peak) / 1e6);
  std::fflush(stdout);
}

void run(int argc, char** argv) {
  Cases cases = training_cases();
  cases.merge(array_cases());
  cases.merge(cluster_cases());
  cases.merge(fft_cases());
  cases.merge(file_cases());
  cases.merge(linalg_cases());
  cases.merge(matmul_cases());
  cases.merge(model_cases());
  cases.merge(optimizer_cases());
  std::vector<std::string> names;
  std::string device = "cpu";
  std::string sync = "nonblocking";
  int repeats = 7;
  Options options;

  CLI::App app("Times training steps, optimizers and array operations, and checks their results.");
  app.add_option("cases", names, "All of them by default")->check(CLI::IsMember(&cases));
  app.option_defaults()->always_capture_default();
  app.add_option("--device", device, "cpu or gpu");
  app.add_option("--sync", sync)->check(CLI::IsMember({"blocking", "nonblocking"}));
  app.add_option("--batch-size", options.batch_size, "Samples a rank; by default the case's own")
      ->check(CLI::Range(1, 1 << 24));
  app.add_option("--scale", options.scale, "Multiplies the first axis of arrays")
      ->check(CLI::Range(1, 1 << 20));
  app.add_option("--repeats", repeats, "The median of this many counts")
      ->check(CLI::Range(1, 1000));
  if (!parse(app, argc, argv)) return;
  options.blocking = sync == "blocking";
  ht::use_device(device);
  if (names.empty()) {
    for (const auto& [name, make] : cases) {
      const bool for_gpus =
          name.starts_with("offload") || name.ends_with("-large") || needs_gpu(name);
      if (ht::get_device().is_gpu() || !for_gpus) names.push_back(name);
    }
  }
  for (const std::string& name : names) report(name, cases.at(name)(options), repeats);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const hearth::Environment environment(argc, argv);
  bench::run(argc, argv);
}
