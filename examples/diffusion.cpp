// Recovers a diffusion coefficient by gradient descent through a solver whose grid is split across
// ranks. The gradient passes back through every halo exchange, and the program prints the same on
// any number of ranks:
//
//     mpirun -n 3 build/bin/hearth-example-diffusion

#include <cmath>
#include <hearth/hearth.hpp>
#include <iostream>

namespace ht = hearth;
using ht::Slice;

namespace {

constexpr ht::Index cells = 50;
constexpr int stages = 5;
constexpr int steps_in_stage = 8;
/// The time step over the squared spacing. The scheme is stable for coefficients up to 1.
constexpr double rate = 0.5;
constexpr double true_coefficient = 0.7;

/// Of a ring of cells.
ht::DNDarray second_difference(const ht::DNDarray& u) {
  const ht::Tensor wide = ht::halo(u, 1, {.periodic = true}).around(u.larray());
  return {wide[Slice{.stop = -2}] - 2 * u.larray() + wide[Slice{2}], u.partition(), u.comm()};
}

ht::DNDarray run_stage(ht::DNDarray u, const ht::DNDarray& coefficient) {
  for (int step = 0; step < steps_in_stage; ++step) {
    u = u + rate * coefficient * second_difference(u);
  }
  return u;
}

/// The backward pass keeps one grid for each stage, and computes the steps between them again.
ht::DNDarray solve(ht::DNDarray u, const ht::DNDarray& coefficient) {
  for (int stage = 0; stage < stages; ++stage) u = ht::checkpoint(run_stage, u, coefficient);
  return u;
}

}  // namespace

int main(int argc, char** argv) {
  const ht::Environment environment(argc, argv);
  const ht::ArrayOptions replicated{.dtype = ht::float64};
  const auto place = ht::linspace(-1, 1, cells, false, {.split = 0, .dtype = ht::float64});
  const auto start = exp(-40 * square(place));
  const auto observed = solve(start, ht::full({}, true_coefficient, replicated));

  const ht::DNDarray coefficient = ht::full({}, 0.2, replicated).requires_grad_();
  ht::optim::SGD descent(std::vector{coefficient.larray()}, {.lr = 0.5});
  for (int round = 1; round <= 30; ++round) {
    descent.zero_grad();
    const auto loss = ht::sum(square(solve(start, coefficient) - observed)) / 2;
    loss.backward();
    descent.step();
    // Both are replicated, so one rank may read them alone.
    if (round % 5 == 0 && loss.comm().rank() == 0) {
      std::cout << "round " << round << ": loss " << loss.item<double>() << ", coefficient "
                << coefficient.item<double>() << '\n';
    }
  }
  return std::abs(coefficient.item<double>() - true_coefficient) < 1e-4 ? 0 : 1;
}
