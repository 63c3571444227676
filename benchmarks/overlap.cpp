// How much of mlp's gradient traffic the backward pass hides: scripts/cluster hearth-overlap

#include <fmt/core.h>

#include <algorithm>
#include <hearth/hearth.hpp>

#include "flags.hpp"
#include "timing.hpp"
#include "train/models.hpp"

namespace {

namespace ht = hearth;

double milliseconds(const std::function<void()>& work) {
  return 1000 * bench::time_together(ht::Communicator(), work).seconds;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

/// mlp, with its gradients reduced among the ranks of `comm`.
class Replica {
 public:
  Replica(const ht::Communicator& comm, bool blocking)
      : sgd_(net_.parameters(), {.lr = 0}),
        optimizer_(sgd_),
        model_(net_, comm, optimizer_, {.blocking_parameter_updates = blocking}) {}

  double time_backward(const ht::Tensor& images, const ht::Tensor& labels) {
    optimizer_.zero_grad();
    const ht::Tensor loss = ht::nn::functional::cross_entropy(model_(images), labels);
    return milliseconds([&] { loss.backward(); });
  }

  ht::Index size() const {
    ht::Index total = 0;
    for (const ht::Tensor& parameter : net_.parameters()) total += parameter.size();
    return total;
  }

 private:
  example::Mlp net_{{1, 28, 28}, 10};
  ht::optim::SGD sgd_;
  ht::optim::DataParallelOptimizer optimizer_;
  ht::nn::DataParallel model_;
};

void report(ht::Index batch_size, int repeats) {
  const ht::Communicator world;
  const ht::Tensor images = ht::random::randn({batch_size, 1, 28, 28}, {.is_split = 0}).larray();
  const ht::Tensor labels = ht::random::randint(0, 10, {batch_size}, {.is_split = 0}).larray();
  Replica alone(ht::Communicator::self(), true);
  Replica blocking(world, true);
  Replica overlapping(world, false);
  const ht::Tensor gradients = ht::Tensor::zeros({alone.size()});

  // In turn, so that all see the same drift of the machine.
  std::array<std::vector<double>, 4> times;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    times[0].push_back(alone.time_backward(images, labels));
    times[1].push_back(milliseconds([&] { world.allreduce(gradients); }));
    times[2].push_back(blocking.time_backward(images, labels));
    times[3].push_back(overlapping.time_backward(images, labels));
  }
  const double backward = median(times[0]);
  const double traffic = median(times[1]);
  const double both = median(times[3]);
  if (world.rank() != 0) return;
  fmt::print(R"({{"backward_ms": {:.1f}, "communication_ms": {:.1f}, "blocking_ms": {:.1f}, )"
             R"("nonblocking_ms": {:.1f}, "hidden": {:.2f}}})"
             "\n",
             backward, traffic, median(times[2]), both,
             (backward + traffic - both) / std::min(backward, traffic));
}

void run(int argc, char** argv) {
  std::string device = "cpu";
  ht::Index batch_size = 1024;
  int repeats = 21;
  CLI::App app("Times mlp's backward pass and its gradient traffic, apart and together.");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", device, "cpu or gpu");
  app.add_option("--batch-size", batch_size, "Samples a rank")->check(CLI::Range(1, 1 << 24));
  app.add_option("--repeats", repeats, "The median of this many counts")
      ->check(CLI::Range(1, 1000));
  if (!bench::parse(app, argc, argv)) return;
  ht::use_device(device);
  report(batch_size, repeats);
}

}  // namespace

int main(int argc, char** argv) {
  const hearth::Environment environment(argc, argv);
  run(argc, argv);
}
