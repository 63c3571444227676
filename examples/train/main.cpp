// Trains an image classifier on all ranks: mpiexec -n 2 hearth-train --help

#include <chrono>
#include <cmath>
#include <hearth/hearth.hpp>

#include "images.hpp"
#include "models.hpp"
#include "options.hpp"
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

ht::Autocast precision_scope(const Options& options) {
  return ht::autocast(options.precision == "fp16" ? ht::float16 : ht::bfloat16,
                      options.precision != "fp32");
}

/// Returns the mean loss over all ranks' samples.
double train_epoch(nn::DataParallel& model, ht::optim::DataParallelOptimizer& optimizer,
                   ht::optim::GradScaler& scaler, nn::DataLoader& loader, ht::Index samples,
                   Report& report) {
  model.train();
  const ht::Tensor total = ht::Tensor::zeros({}, {.dtype = ht::float64});
  for (const auto& batch : loader) {
    optimizer.zero_grad();
    const ht::Tensor loss = nn::functional::cross_entropy(model(batch[0]), batch[1]);
    scaler.scale(loss).backward();
    scaler.step(optimizer);
    scaler.update();
    total += loss.detach() * batch[0].shape(0);  // On the device, so the host never waits for it.
    report.advance();
  }
  model.comm().allreduce(total);
  return total.item<double>() / static_cast<double>(samples);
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
  const auto world = ht::Communicator::world();
  world.fail_together([&] { ht::use_device(options.device); });
  if (options.offload_fraction > 0 && ht::get_device().is_cpu()) {
    throw ht::ValueError("--offload-fraction needs --device gpu");
  }
  ht::random::seed(options.seed);

  const auto [train, test] = load_images(options.data, options.classes);
  nn::DataLoader train_loader({train.images, train.labels},
                              {.global_batch_size = options.batch_size, .shuffle = true});
  nn::DataLoader test_loader({test.images, test.labels}, {.batch_size = 128});

  const auto net = make_model(options.model, train.image_shape(), options.classes);
  // With nothing to offload, it is the plain optimizer.
  ht::optim::HybridDeviceOptimizer local(net->parameters(), recipe(options),
                                         {.offload_fraction = options.offload_fraction});
  ht::optim::CosineAnnealingLR schedule(local, {.T_max = options.epochs});
  ht::optim::DataParallelOptimizer optimizer(local);
  ht::optim::GradScaler scaler({.enabled = options.precision == "fp16"});
  nn::DataParallel model(*net, world, optimizer,
                         {.blocking_parameter_updates = options.sync == "blocking"});

  Report report(options, world, train_loader.size());
  for (ht::Index epoch = 1; epoch <= options.epochs; ++epoch) {
    const auto precision = precision_scope(options);
    report.start_epoch(epoch);
    const auto start = std::chrono::steady_clock::now();
    const double loss = train_epoch(model, optimizer, scaler, train_loader, train.size(), report);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    schedule.step();
    report.finish_epoch({epoch, loss, accuracy(model, test_loader, test.size()),
                         static_cast<double>(train.size()) / elapsed.count()});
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
