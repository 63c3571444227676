// Times cases, and prints one JSON line for each: mpiexec -n 2 hearth-bench lenet
// With --scaling it does so on ever larger parts of the job, while the other ranks sleep.

#include <fmt/core.h>

#include <chrono>
#include <hearth/core/environment.hpp>
#include <hearth/core/random.hpp>
#include <thread>

#include "flags.hpp"
#include "report.hpp"

namespace bench {
namespace {

namespace ht = hearth;

using Names = std::vector<std::string>;

struct Plan {
  Names cases;
  Names scalings;
  Names syncs;
  std::vector<int> ranks;
  std::vector<int> nodes;
  std::optional<int> ranks_per_node;
  std::string device = "cpu";
  std::string json;
  int repeats = 7;
  Options options;
};

Cases all_cases() {
  Cases cases;
  for (const auto more : {training_cases, array_cases, cluster_cases, collective_cases, fft_cases,
                          file_cases, linalg_cases, matmul_cases, model_cases, optimizer_cases}) {
    cases.merge(more());
  }
  return cases;
}

/// Returns false after printing the help.
bool read_flags(int argc, char** argv, const Cases& cases, Plan& plan) {
  CLI::App app("Times training steps, collectives and array operations, and checks their results.");
  const auto add_list = [&](const char* name, auto& values, const char* help) {
    return app.add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
  };
  app.add_option("cases", plan.cases, "All by default; with --scaling, one of each kind")
      ->check(CLI::IsMember(&cases));
  add_list("--scaling", plan.scalings, "strong keeps the whole work the same, and weak a rank's")
      ->check(CLI::IsMember({"strong", "weak"}));
  auto* ranks = add_list("--ranks", plan.ranks, "Run on the job's first so many, as in 1,2,4");
  ranks->check(CLI::PositiveNumber);
  add_list("--nodes", plan.nodes, "The same for nodes. With --scaling, by default powers of two")
      ->check(CLI::PositiveNumber)
      ->excludes(ranks);
  app.add_option("--ranks-per-node", plan.ranks_per_node, "Take so many ranks for a node")
      ->check(CLI::PositiveNumber);
  add_list("--sync", plan.syncs, "How ranks train. By default nonblocking; with --scaling, four")
      ->check(CLI::IsMember({"blocking", "nonblocking", "daso", "zero1", "zero2", "zero3"}));
  app.add_option("--batch-size", plan.options.batch_size,
                 "Samples a rank, or in strong scaling of all; by default the case's own")
      ->check(CLI::Range(1, 1 << 24));
  app.add_option("--json", plan.json, "Also write this file, with hardware and each rank's counts");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", plan.device, "cpu or gpu");
  app.add_option("--scale", plan.options.scale, "Multiplies the first axis of arrays")
      ->check(CLI::Range(1e-6, 1e6));
  app.add_option("--repeats", plan.repeats, "The median of this many counts; 0 only counts traffic")
      ->check(CLI::Range(0, 1000));
  return parse(app, argc, argv);
}

std::vector<int> powers_of_two_and(int last) {
  std::vector<int> counts;
  for (int count = 1; count < last; count *= 2) counts.push_back(count);
  counts.push_back(last);
  return counts;
}

void check_counts(const char* what, const std::vector<int>& counts, int available) {
  for (const int count : counts) {
    if (count <= available) continue;
    throw ht::ValueError(
        fmt::format("--{0} {1}: the job has only {2}; start it with the largest number of {0}",
                    what, count, available));
  }
}

void fill_in_defaults(Plan& plan, const Cases& cases, const ht::Communicator& job) {
  check_counts("ranks", plan.ranks, job.size());
  check_counts("nodes", plan.nodes, job.node_count());
  const bool scales = !plan.scalings.empty();
  if (plan.ranks.empty() && plan.nodes.empty()) {
    if (!scales) plan.ranks = {job.size()};
    if (scales && job.node_count() == 1) plan.ranks = powers_of_two_and(job.size());
    if (scales && job.node_count() > 1) plan.nodes = powers_of_two_and(job.node_count());
  }
  if (plan.syncs.empty()) {
    plan.syncs = scales ? Names{"blocking", "nonblocking", "daso", "zero2"} : Names{"nonblocking"};
  }
  if (!scales) plan.scalings = {"none"};
  if (!plan.cases.empty()) return;
  if (scales) {
    plan.cases = {"lenet",   "mlp",  "allreduce-small", "allreduce", "allgather", "alltoall",
                  "moments", "sort", "resplit",         "matmul-00", "cdist",     "kmeans",
                  "lasso"};
    return;
  }
  for (const auto& [name, make] : cases) {
    const bool for_gpus =
        name.starts_with("offload") || name.ends_with("-large") || needs_gpu(name);
    if (ht::get_device().is_gpu() || !for_gpus) plan.cases.push_back(name);
  }
}

void run_cases(const Plan& plan, const Cases& cases, Options options, Report& report) {
  const Cases trainings = training_cases();
  for (const std::string& scaling : plan.scalings) {
    if (scaling != "none") options.scaling = scaling == "weak" ? Scaling::weak : Scaling::strong;
    for (const std::string& name : plan.cases) {
      for (const std::string& sync : trainings.contains(name) ? plan.syncs : Names{""}) {
        options.sync = sync;
        // Ranks that slept are behind in the shared stream.
        ht::random::seed(0);
        const Measurement result = measure(cases.at(name)(options), options.comm, plan.repeats);
        if (!result.is_right) {
          throw ht::Error(
              fmt::format("{}: the result on {} rank(s) is wrong", name, options.comm.size()));
        }
        report.add(name, sync, options, result);
      }
    }
  }
}

void run(int argc, char** argv) {
  const Cases cases = all_cases();
  Plan plan;
  if (!read_flags(argc, argv, cases, plan)) return;
  ht::use_device(plan.device);
  ht::Communicator job;
  if (plan.ranks_per_node) job = job.with_ranks_per_node(*plan.ranks_per_node);
  fill_in_defaults(plan, cases, job);
  Report report(plan.json);
  for (const int count : plan.nodes.empty() ? plan.ranks : plan.nodes) {
    const bool works = (plan.nodes.empty() ? job.rank() : job.node()) < count;
    plan.options.comm = job.split(works ? 0 : 1);
    if (works) run_cases(plan, cases, plan.options, report);
    // A plain wait would keep a core busy.
    for (ht::Request all_done = job.ibarrier(); !all_done.test();) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const hearth::Environment environment(argc, argv);
  bench::run(argc, argv);
}
