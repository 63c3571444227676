#include <hearth/hearth.hpp>
namespace ht = hearth;

int main(int argc, char** argv) {
  ht::Environment env(argc, argv);
  auto x = ht::io::load_hdf5("fashion.h5", "train/images", {.split = 0, .dtype = ht::float32});
  auto y = ht::io::load_hdf5("fashion.h5", "train/labels", {.split = 0});
  x = (x - ht::mean(x)) / ht::stddev(x);

  ht::nn::Sequential net;
  net.append<ht::nn::Flatten>();
  net.append<ht::nn::Linear>(28 * 28, 10);
  ht::optim::SGD sgd(net.parameters(), {.lr = 0.01, .momentum = 0.9});
  ht::optim::DataParallelOptimizer optimizer(sgd);
  ht::nn::DataParallel model(net, x.comm(), optimizer);
  ht::nn::DataLoader loader({x, y}, {.batch_size = 64, .shuffle = true});
  for (const auto& batch : loader) {
    optimizer.zero_grad();
    ht::nn::functional::cross_entropy(model(batch[0]), batch[1]).backward();
    optimizer.step();
  }
}
