// Heat flows in the wall of a pipe whose two ends are kept at 0. The grid's rows go round the pipe
// and are split across ranks; each step needs one row from either neighbour. The program compares
// its result with the exact solution, and prints the same on any number of ranks:
//
//     mpirun -n 3 build/bin/hearth-example-heat_equation

#include <cmath>
#include <hearth/hearth.hpp>
#include <iostream>
#include <numbers>

namespace ht = hearth;
using ht::Slice;

namespace {

constexpr ht::Index cells = 64;
constexpr int steps = 400;
constexpr double spacing = 1.0 / cells;
/// The time step over the squared spacing. The scheme is stable up to 0.25.
constexpr double rate = 0.2;

/// Takes one step for all rows of `block` but its first and last, and stores them in `rows`.
void advance(const ht::Tensor& block, const ht::Tensor& rows) {
  const Slice back{.stop = -2};
  const Slice inner{1, -1};
  const Slice ahead{2};
  rows[{Slice{}, inner}] =
      ht::fuse([](auto u, auto up, auto down, auto left,
                  auto right) { return u + rate * (up + down + left + right - 4 * u); },
               block[{inner, inner}], block[{back, inner}], block[{ahead, inner}],
               block[{inner, back}], block[{inner, ahead}]);
}

}  // namespace

int main(int argc, char** argv) {
  const ht::Environment environment(argc, argv);
  using std::numbers::pi;

  const auto around = ht::linspace(0, 1, cells, false, {.split = 0, .dtype = ht::float64});
  const auto along = ht::linspace(0, 1, cells + 1, {.dtype = ht::float64});
  const auto grid = ht::meshgrid({around, along}, {.indexing = ht::GridIndexing::ij});
  const auto start = sin(2 * pi * grid[0]) * sin(pi * grid[1]);

  auto u = start.copy();
  auto next = ht::zeros_like(u);
  for (int step = 0; step < steps; ++step) {
    const ht::Tensor own = u.larray();
    const ht::Tensor out = next.larray();
    // The inner rows need nothing from other ranks, so they are computed while the halo travels.
    auto pending = ht::ihalo(u, 1, {.periodic = true});
    advance(own, out[Slice{1, -1}]);
    // Slices clip, so these also suit a shard of one row or none.
    const ht::Halo halo = pending.wait();
    advance(halo.around(own[Slice{.stop = 2}])[Slice{.stop = 3}], out[Slice{.stop = 1}]);
    advance(halo.around(own[Slice{-2}])[Slice{-3}], out[Slice{-1}]);
    std::swap(u, next);
  }

  // This start keeps its shape and only fades.
  const double time = steps * rate * spacing * spacing;
  const auto error = ht::max(abs(u - start * std::exp(-5 * pi * pi * time))).item<double>();
  const auto peak = ht::max(u).item<double>();
  if (u.comm().rank() == 0) {
    std::cout << "at time " << time << " the peak is " << peak << ", and the largest error "
              << error << '\n';
  }
  // The scheme is of second order in the spacing.
  return error < spacing * spacing ? 0 : 1;
}
