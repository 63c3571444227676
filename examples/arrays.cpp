// NumPy-style code on an array that is split across ranks. It prints the same on any number:
//
//     mpirun -n 3 build/bin/hearth-example-arrays

#include <hearth/hearth.hpp>
#include <iostream>

namespace ht = hearth;
using ht::Slice;

int main(int argc, char** argv) {
  const ht::Environment environment(argc, argv);

  // Printing is collective: every rank makes the text, and one writes it.
  const auto show = [](const std::string& title, const ht::DNDarray& x) {
    const std::string text = to_string(x);
    if (x.comm().rank() == 0) std::cout << title << ":\n" << text << "\n\n";
  };

  // A million readings from each of four sensors. Each rank draws and holds its own rows only.
  ht::random::seed(7);
  const auto gain = ht::array({1.0F, 2.0F, 5.0F, 10.0F});
  const auto readings = ht::random::randn({1'000'000, 4}, {.split = 0}) * gain + 20;
  show("readings", readings);

  // Reductions over the split axis give every rank the result.
  const auto mean = ht::mean(readings, 0);
  const auto deviation = ht::stddev(readings, 0);
  show("deviation of each sensor", deviation);

  // `fuse` runs a whole expression in one pass over memory.
  const auto outliers = ht::fuse([](auto x, auto m, auto s) { return abs(x - m) > 3 * s; },
                                 readings, mean, deviation);
  show("readings beyond three deviations", ht::sum(outliers, 0));

  // These two slices are cut differently; the rows that must cross ranks do so by themselves.
  const auto jumps = abs(readings[Slice{1}] - readings[Slice{.stop = -1}]);
  const auto row = ht::argmax(jumps[{Slice{}, 3}]).item<ht::Index>();
  show("around the last sensor's largest jump", readings[Slice{row, row + 2}]);

  // Give each rank whole sensors instead of whole rows.
  show("peak of each sensor", ht::max(readings.resplit(1), 0));
}
