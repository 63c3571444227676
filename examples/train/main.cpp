// Trains an image classifier on all ranks: mpiexec -n 2 hearth-train --help

#include <chrono>
#include <cmath>
#include <hearth/hearth.hpp>

#include "images.hpp"
#include "models.hpp"
#include "options.hpp"
#include "parallel.hpp"
#include "report.hpp"

namespace example {
namespace {

ht::optim::OptimizerOptions recipe(const Options& options) {
  const std::string& name = options.optimizer;
  if (name == "adam") return ht::optim::AdamOptions{.lr = options.lr.value_or(3e-3)};
  if (name == "adamw") return ht::optim::AdamWOptions{.lr = options.lr.value_or(3e-3)};
  if (name == "adagrad") return ht::optim::AdagradOptions{.lr = options.lr.value_or(0.03)};
  if (name == "lion")
    return ht::optim::LionOptions{.lr = options.lr.value_or(5e-4), .betas = {0.9, 0.99}};
  if (name == "lamb") return ht::optim::LAMBOptions{.lr = options.lr.value_or(0.01)};
  return ht::optim::SGDOptions{.lr = options.lr.value_or(0.05), .momentum = 0.9};
}

/// Returns the mean loss over all ranks' samples.
double train_epoch(Parallel& parallel, nn::DataLoader& loader, ht::Index samples, Report& report) {
  nn::DataParallel& model = parallel.model();
  model.train();
  const ht::Tensor total = ht::Tensor::zeros({}, {.dtype = ht::float64});
  for (const auto& batch : loader) {
    const ht::Tensor loss = nn::functional::cross_entropy(model(batch[0]), batch[1]);
    parallel.step(loss);
    total += loss.detach() * batch[0].shape(0);  // On the device, so the host never waits for it.
    report.advance();
  }
  model.comm().allreduce(total);
  const double loss = total.item<double>() / static_cast<double>(samples);
  parallel.finish_epoch(loss);
  return loss;
}

/// What all ranks together have sent to other nodes so far.
ht::Index internode_bytes(const ht::Communicator& comm) {
  ht::Index bytes = ht::communication_stats().internode_bytes;
  comm.allreduce(ht::Tensor::from_memory(&bytes, {}, ht::int64));
  return bytes;
}

double accuracy(nn::DataParallel& model, nn::DataLoader& loader, ht::Index samples) {
  const ht::NoGrad no_grad;
  model.eval();
  const ht::Tensor correct = ht::Tensor::zeros({}, {.dtype = ht::int64});
  for (const auto& batch : loader) correct += ht::sum(ht::argmax(model(batch[0]), 1) == batch[1]);
  model.comm().allreduce(correct);
  return correct.item<double>() / static_cast<double>(samples);
}

void run(const Options& options) {
  ht::Communicator world;
  if (options.ranks_per_node) world = world.with_ranks_per_node(*options.ranks_per_node);
  world.fail_together([&] { ht::use_device(options.device); });
  if (options.offload_fraction > 0 && ht::get_device().is_cpu()) {
    throw ht::ValueError("--offload-fraction needs --device gpu");
  }
  ht::random::seed(options.seed);

  const auto [train, test] = load_images(options.data, options.classes, world);
  // Shuffling split samples across nodes would cost more than training does on a slow link.
  const bool keeps_to_nodes = world.node_count() > 1 && train.images.split().has_value();
  nn::DataLoader train_loader({train.images, train.labels},
                              {.global_batch_size = options.batch_size,
                               .shuffle = true,
                               .shuffle_within_nodes = keeps_to_nodes});
  nn::DataLoader test_loader({test.images, test.labels},
                             {.batch_size = 128, .shuffle_within_nodes = keeps_to_nodes});

  const auto net = make_model(options.model, train.image_shape(), options.classes);
  // With nothing to offload, it is the plain optimizer.
  ht::optim::HybridDeviceOptimizer local(net->parameters(), recipe(options),
                                         {.offload_fraction = options.offload_fraction});
  ht::optim::CosineAnnealingLR schedule(local, {.T_max = options.epochs});
  Parallel parallel(options, *net, local, world, train_loader.size());

  Report report(options, world, train_loader.size());
  for (ht::Index epoch = 1; epoch <= options.epochs; ++epoch) {
    const auto precision = ht::autocast(options.precision == "fp16" ? ht::float16 : ht::bfloat16,
                                        options.precision != "fp32");
    const ht::optim::DASOSkips skips = parallel.skips();
    const ht::Index sent_before = internode_bytes(world);
    report.start_epoch(epoch);
    const auto start = std::chrono::steady_clock::now();
    const double loss = train_epoch(parallel, train_loader, train.size(), report);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const ht::Index sent = internode_bytes(world) - sent_before;
    schedule.step();
    report.finish_epoch({epoch, loss, accuracy(parallel.model(), test_loader, test.size()),
                         static_cast<double>(train.size()) / elapsed.count(), skips, sent});
    if (!std::isfinite(loss)) throw ht::ValueError("the loss is no longer finite; lower --lr");
  }
  if (!options.save.empty()) ht::io::save_hdf5(net->state_dict(), options.save);
}

}  // namespace
}  // namespace example

// An uncaught error ends the job with its cause and its rank.
int main(int argc, char** argv) {
  const hearth::Environment environment(argc, argv);
  if (const auto options = example::parse_options(argc, argv)) example::run(*options);
}
