// Fits a small network to a curve, on any number of ranks.
#include <hearth/hearth.hpp>
#include <iostream>

namespace ht = hearth;

int main(int argc, char** argv) {
  const ht::Environment env(argc, argv);
  const auto x = ht::random::uniform(-3, 3, {4096, 1}, {.split = 0});
  const auto y = ht::sin(x);

  ht::nn::Sequential net;
  net.append<ht::nn::Linear>(1, 64);
  net.append<ht::nn::ReLU>();
  net.append<ht::nn::Linear>(64, 1);
  ht::optim::SGD sgd(net.parameters(), {.lr = 0.01, .momentum = 0.9});
  ht::optim::DataParallelOptimizer optimizer(sgd);
  ht::nn::DataParallel model(net, x.comm(), optimizer);
  ht::nn::DataLoader loader({x, y}, {.global_batch_size = 64, .shuffle = true});

  for (int epoch = 0; epoch < 20; ++epoch) {
    for (const auto& batch : loader) {
      optimizer.zero_grad();
      ht::nn::functional::mse_loss(model(batch[0]), batch[1]).backward();
      optimizer.step();
    }
  }
  const auto error = ht::mean(ht::square(model(x) - y)).item<double>();
  if (x.comm().rank() == 0) std::cout << "mean squared error " << error << '\n';
}
