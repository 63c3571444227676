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

/// Returns the mean loss over all ranks' samples.
double train_epoch(nn::DataParallel& model, ht::optim::DataParallelOptimizer& optimizer,
                   nn::DataLoader& loader, ht::Index samples, Report& report) {
  model.train();
  const ht::Tensor total = ht::Tensor::zeros({}, {.dtype = ht::float64});
  for (const auto& batch : loader) {
    optimizer.zero_grad();
    const ht::Tensor loss = nn::functional::cross_entropy(model(batch[0]), batch[1]);
    loss.backward();
    optimizer.step();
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
  ht::random::seed(options.seed);

  const auto [train, test] = load_images(options.data, options.classes);
  nn::DataLoader train_loader({train.images, train.labels},
                              {.global_batch_size = options.batch_size, .shuffle = true});
  nn::DataLoader test_loader({test.images, test.labels}, {.batch_size = 128});

  const auto net = make_model(options.model, train.image_shape(), options.classes);
  ht::optim::SGD sgd(net->parameters(), {.lr = options.lr, .momentum = 0.9});
  ht::optim::CosineAnnealingLR schedule(sgd, {.T_max = options.epochs});
  ht::optim::DataParallelOptimizer optimizer(sgd);
  nn::DataParallel model(*net, world, optimizer,
                         {.blocking_parameter_updates = options.sync == "blocking"});

  Report report(options, world, train_loader.size());
  for (ht::Index epoch = 1; epoch <= options.epochs; ++epoch) {
    report.start_epoch(epoch);
    const auto start = std::chrono::steady_clock::now();
    const double loss = train_epoch(model, optimizer, train_loader, train.size(), report);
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
