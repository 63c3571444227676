// The program of docs/tutorial.md. It teaches a network which points lie in a circle:
//
//     mpiexec -n 2 tutorial [EPOCHS]

// [start]
#include <hearth/hearth.hpp>
#include <iostream>

namespace ht = hearth;

int main(int argc, char** argv) {
  const ht::Environment environment(argc, argv);
  const int epochs = argc > 1 ? std::stoi(argv[1]) : 3;
  const auto print = [](const auto&... parts) {
    if (ht::Communicator::world().rank() == 0) (std::cout << ... << parts) << std::endl;
  };
  // [/start]

  // [arrays]
  const auto points = ht::random::uniform(-1, 1, {20'000, 2}, {.split = 0});
  const auto inside = ht::sum(points * points, 1) < 1;
  print("rank 0 holds ", points.lshape()[0], " of ", points.shape(0), " points");
  print("pi is about ", 4 * ht::mean(inside).item<double>());
  // [/arrays]

  // [file]
  ht::io::save(points, "circle.h5", "points");
  ht::io::save(inside, "circle.h5", "inside", {.mode = ht::io::SaveMode::append});

  const auto x = ht::io::load("circle.h5", "points", {.split = 0});
  const auto y = ht::io::load("circle.h5", "inside", {.split = 0, .dtype = ht::int64});
  // [/file]

  // [network]
  ht::nn::Sequential net;
  net.append<ht::nn::Linear>(2, 64);
  net.append<ht::nn::ReLU>();
  net.append<ht::nn::Linear>(64, 2);

  ht::optim::Adam adam(net.parameters(), {.lr = 0.01});
  ht::optim::DataParallelOptimizer optimizer(adam);
  ht::nn::DataParallel model(net, x.comm(), optimizer);
  ht::nn::DataLoader loader({x, y}, {.global_batch_size = 200, .shuffle = true});
  // [/network]

  // [checkpoint]
  ht::io::Checkpoint checkpoint("run.h5");
  checkpoint.add("model", net).add("optimizer", adam).add("loader", loader);
  if (checkpoint.resume()) print("resuming after ", loader.epoch(), " epochs");
  ht::StopSignal stop;
  // [/checkpoint]

  // [loop]
  while (loader.epoch() < epochs) {
    for (const auto& batch : loader) {
      optimizer.zero_grad();
      ht::nn::functional::cross_entropy(model(batch[0]), batch[1]).backward();
      optimizer.step();
      if (stop.agreed()) {
        checkpoint.save();
        return 0;
      }
    }
    checkpoint.save();

    const auto scope = ht::no_grad();
    const auto accuracy = ht::mean(ht::argmax(net(x), 1) == y).item<double>();
    print("epoch ", loader.epoch(), ": accuracy ", accuracy);
  }
  ht::io::save(net.state_dict(), "circle.safetensors");
}
// [/loop]
