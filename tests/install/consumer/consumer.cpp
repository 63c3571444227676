// The README's program, on a file that it writes first. It fails unless the loss falls.
#include <hearth/hearth.hpp>
#include <iostream>

namespace ht = hearth;

namespace {

constexpr ht::Index side = 8;
constexpr ht::Index classes = 10;

/// An image's class is the brightest of its first pixels.
void write_images(const std::string& path, const std::string& part, ht::io::SaveMode mode) {
  const auto pixels = ht::random::uniform(0, 255, {1024, side * side}, {.split = 0});
  const auto labels = ht::argmax(pixels[{ht::Slice{}, ht::Slice{0, classes}}], 1);
  ht::io::save_hdf5(pixels.reshape({-1, side, side}), path, part + "/images", {.mode = mode});
  ht::io::save_hdf5(labels, path, part + "/labels", {.mode = ht::io::SaveMode::append});
}

}  // namespace

int main(int argc, char** argv) {
  const ht::Environment env(argc, argv);
  ht::random::seed(0);
  write_images("images.h5", "train", ht::io::SaveMode::truncate);
  write_images("images.h5", "test", ht::io::SaveMode::append);

  auto x = ht::io::load_hdf5("images.h5", "train/images", {.split = 0, .dtype = ht::float32});
  const auto y = ht::io::load_hdf5("images.h5", "train/labels", {.split = 0});
  x = (x - ht::mean(x)) / ht::stddev(x);

  ht::nn::Sequential net;
  net.append<ht::nn::Flatten>();
  net.append<ht::nn::Linear>(side * side, classes);
  ht::optim::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9});
  ht::optim::DataParallelOptimizer optimizer(sgd);
  ht::nn::DataParallel model(net, x.comm(), optimizer);
  ht::nn::DataLoader loader({x, y}, {.batch_size = 64, .shuffle = true});
  const auto loss = [&] {
    const ht::NoGrad no_grad;
    const ht::Tensor sum = ht::nn::functional::cross_entropy(net(x.local()), y.local());
    x.comm().allreduce(sum);
    return sum.item<double>() / x.comm().size();
  };

  const double before = loss();
  for (int epoch = 0; epoch < 5; ++epoch) {
    for (const auto& batch : loader) {
      optimizer.zero_grad();
      ht::nn::functional::cross_entropy(model(batch[0]), batch[1]).backward();
      optimizer.step();
    }
  }
  const double after = loss();
  if (x.comm().rank() == 0) {
    std::cout << "loss " << before << " to " << after << " on " << x.comm().size() << " ranks\n";
  }
  return after < before / 2 ? 0 : 1;
}
