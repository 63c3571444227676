// hearth-zero: the time, traffic and peak memory of a training step, for one ZeRO stage or for
// DataParallel. One run measures one of them, so that the peak is its own.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <fstream>
#include <hearth/hearth.hpp>

namespace ht = hearth;

namespace {

struct Settings {
  std::string mode = "data-parallel";
  std::string device = "cpu";
  ht::Index layers = 24;
  ht::Index width = 2048;
  ht::Index batch = 64;
  int steps = 5;
  bool bf16 = false;
  bool offload = false;
};

/// Memory that ranks share counts for each by its share.
double host_bytes() {
  std::ifstream rollup("/proc/self/smaps_rollup");
  double kilobytes = 0;
  for (std::string word; rollup >> word && (word != "Pss:" || !(rollup >> kilobytes));) {
  }
  return 1024 * kilobytes;
}

ht::nn::EngineConfig config_for(const Settings& settings) {
  return {.train_micro_batch_size_per_gpu = settings.batch,
          .optimizer = ht::optim::AdamOptions{.lr = 1e-5},
          .bf16 = {.enabled = settings.bf16},
          .zero_optimization = {.stage = std::stoi(settings.mode),
                                .offload_optimizer = {.enabled = settings.offload}},
          .gradient_clipping = 0};
}

void build(ht::nn::Sequential& net, const Settings& settings) {
  std::optional<ht::nn::ShardedInit> sharded;
  if (settings.mode == "3") sharded.emplace();
  for (ht::Index layer = 0; layer < settings.layers; ++layer) {
    net.append<ht::nn::Linear>(settings.width, settings.width);
  }
}

void run(const Settings& settings) {
  const ht::Communicator comm;
  ht::use_device(settings.device);
  const bool on_gpu = ht::get_device().is_gpu();
  comm.barrier();
  const double idle_bytes = host_bytes();
  ht::nn::Sequential net;
  build(net, settings);

  std::optional<ht::nn::Engine> engine;
  ht::optim::Adam adam(net.parameters(), {.lr = 1e-5});
  ht::optim::DataParallelOptimizer optimizer(adam);
  std::optional<ht::nn::DataParallel> wrapper;
  if (settings.mode == "data-parallel") {
    wrapper.emplace(net, comm, optimizer);
  } else {
    engine = ht::nn::initialize(net, config_for(settings));
  }

  ht::Tensor x = ht::Tensor::empty({settings.batch, settings.width});
  ht::random::uniform_(x, -1, 1);
  if (engine) x = x.astype(engine->dtype());
  std::vector<double> times;
  double loss = 0;
  ht::CommunicationStats sent;
  for (int step = -2; step < settings.steps; ++step) {
    comm.barrier();
    const auto start = std::chrono::steady_clock::now();
    const ht::CommunicationStats before = ht::communication_stats();
    if (wrapper) optimizer.zero_grad();
    const ht::Tensor error = ht::nn::functional::mse_loss(engine ? (*engine)(x) : (*wrapper)(x), x);
    error.backward();
    engine ? static_cast<void>(engine->step()) : optimizer.step();
    loss = error.item<double>();
    sent = ht::communication_stats() - before;
    comm.barrier();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (step >= 0) times.push_back(time.count());
  }
  std::sort(times.begin(), times.end());

  // Freed blocks stay in Hearth's cache, so what the host holds now is its peak.
  double bytes = on_gpu ? static_cast<double>(ht::memory_stats().peak) : host_bytes() - idle_bytes;
  comm.allreduce(ht::Tensor::from_memory(&bytes, {}, ht::float64), ht::Reduce::Max);
  const auto count = static_cast<double>(settings.layers * settings.width * (settings.width + 1));
  const double model_bytes = count * ht::itemsize(x.dtype());
  const double one_pass = model_bytes * std::max(comm.size() - 1, 1) / comm.size();
  if (comm.rank() > 0) return;
  fmt::print(
      "{{\"mode\": \"{}\", \"ranks\": {}, \"parameters\": {}, \"ms\": {:.1f}, \"peak_mb\": {:.0f}, "
      "\"model_sizes_sent\": {:.2f}, \"loss\": {:.6f}}}\n",
      settings.mode, comm.size(), count, times[times.size() / 2], bytes / 1e6,
      static_cast<double>(sent.intranode_bytes + sent.internode_bytes) / one_pass, loss);
}

}  // namespace

int main(int argc, char** argv) {
  const ht::Environment environment(argc, argv);
  Settings settings;
  CLI::App app("Times a step of Adam on a stack of linear layers.");
  app.option_defaults()->always_capture_default();
  app.add_option("mode", settings.mode, "A ZeRO stage, or DataParallel")
      ->check(CLI::IsMember({"0", "1", "2", "3", "data-parallel"}));
  app.add_option("--device", settings.device);
  app.add_option("--layers", settings.layers)->check(CLI::PositiveNumber);
  app.add_option("--width", settings.width)->check(CLI::PositiveNumber);
  app.add_option("--batch-size", settings.batch, "Samples a rank")->check(CLI::PositiveNumber);
  app.add_option("--steps", settings.steps)->check(CLI::PositiveNumber);
  app.add_flag("--bf16", settings.bf16, "For a stage");
  app.add_flag("--offload", settings.offload, "For a stage: the optimizer runs on the host");
  CLI11_PARSE(app, argc, argv);
  run(settings);
}
