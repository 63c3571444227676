// Trains an image classifier on all ranks: mpiexec -n 2 hearth-train --help

#include <hearth/core/environment.hpp>
#include <hearth/core/random.hpp>
#include <hearth/io/files.hpp>

#include "training.hpp"

namespace example {
namespace {

namespace ht = hearth;

void run(const Options& options) {
  ht::Communicator world;
  if (options.ranks_per_node) world = world.with_ranks_per_node(*options.ranks_per_node);
  world.fail_together([&] { ht::use_device(options.device); });
  if (options.offload_fraction > 0 && ht::get_device().is_cpu()) {
    throw ht::ValueError("--offload-fraction needs --device gpu");
  }
  ht::random::seed(options.seed);

  const ImageData data = load_images(options.data, options.classes, world);
  Training training(options, data, world);
  if (training.run() && !options.save.empty()) ht::io::save(training.weights(), options.save);
}

}  // namespace
}  // namespace example

// An uncaught error ends the job with its cause and its rank.
int main(int argc, char** argv) {
  const hearth::Environment environment(argc, argv);
  if (const auto options = example::parse_options(argc, argv)) example::run(*options);
}
