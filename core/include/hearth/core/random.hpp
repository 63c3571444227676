#pragma once

// Random numbers from Philox4x32-10. Each element takes the next position of one shared stream, in
// global row order, so a seed gives the same array for every rank count and split.

#include <hearth/core/creation.hpp>

namespace hearth::random {

/// Restarts the streams. Give every rank the same seed; at the start it is 0 on all.
void seed(std::uint64_t value);

struct State {
  std::uint64_t seed = 0;
  Index shared_position = 0;  ///< How many numbers arrays and initialisers have drawn.
  Index local_position = 0;   ///< How many this rank has drawn for itself, as dropout does.

  friend bool operator==(const State&, const State&) = default;
};

// This rank's state. Not collective.
State get_state();
void set_state(const State& state);

// New arrays, float32 by default. Collective: ranks whose streams differ, as after a draw on a
// subgroup, use the seed of the first and the furthest position.

/// Uniform in [0, 1).
DNDarray rand(const Shape& shape, const ArrayOptions& options = {});
/// Uniform in [low, high).
DNDarray uniform(double low, double high, const Shape& shape, const ArrayOptions& options = {});
/// Standard normal.
DNDarray randn(const Shape& shape, const ArrayOptions& options = {});
DNDarray normal(double mean, double stddev, const Shape& shape, const ArrayOptions& options = {});
/// Uniform integers in [low, high), int64 by default.
DNDarray randint(Index low, Index high, const Shape& shape, const ArrayOptions& options = {});
/// The integers below `count` in a random order, int64 by default.
DNDarray permutation(Index count, const ArrayOptions& options = {});
/// A copy with the entries of axis 0 in the order that `permutation(x.shape(0))` would give. It has
/// the split of `x`, and along axis 0 the default cut.
DNDarray permutation(const DNDarray& x);

// These fill a floating tensor, also a parameter, with the numbers that an array of its shape would
// get. Not collective, and unseen by autograd.
const Tensor& uniform_(const Tensor& x, double low = 0, double high = 1);
const Tensor& normal_(const Tensor& x, double mean = 0, double stddev = 1);

}  // namespace hearth::random
