#include <hearth/hearth.hpp>
#include <iostream>

namespace ht = hearth;

int main(int argc, char** argv) {
  const ht::Environment env(argc, argv);
  ht::io::save_hdf5(ht::ones({5, 2}, {.split = 0}), "ones.h5", "x");
  const auto x = ht::io::load_hdf5("ones.h5", "x", {.split = 1});
  const auto total = ht::sum(x).item<float>();
  const ht::Index steps = ht::nn::DataLoader({x}, {.batch_size = 1}).size();
  if (total == 10 && steps == 3) return 0;
  std::cerr << "expected a sum of 10 and 3 steps, got " << total << " and " << steps << '\n';
  return 1;
}
