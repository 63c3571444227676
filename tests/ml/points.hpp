#pragma once

// Sets of points, and their distances by plain loops.

#include <cmath>
#include <hearth/ml/distances.hpp>

#include "support/recorded.hpp"
#include "support/serial.hpp"

namespace hearth::test {

/// Exact in float32.
inline Serial random_points(Index count, Index features, unsigned seed) {
  return noise({count, features}, seed);
}

inline Serial wave_points(const Shape& shape, double phase) {
  return {shape, wave(shape, phase, float64).tolist<double>()};
}

/// For any metric but `rbf`.
inline Serial plain_distances(const Serial& x, const Serial& y, ml::Metric metric) {
  const Index features = x.shape[1];
  Serial result{{x.shape[0], y.shape[0]}, {}};
  for (Index pair = 0; pair < x.shape[0] * y.shape[0]; ++pair) {
    const double* a = &x.values[pair / y.shape[0] * features];
    const double* b = &y.values[pair % y.shape[0] * features];
    double sum = 0;
    for (Index f = 0; f < features; ++f) {
      sum +=
          metric == ml::Metric::manhattan ? std::abs(a[f] - b[f]) : (a[f] - b[f]) * (a[f] - b[f]);
    }
    result.values.push_back(metric == ml::Metric::euclidean ? std::sqrt(sum) : sum);
  }
  return result;
}

/// Compares with what record_clusters.py stored under `name`.
inline testing::AssertionResult as_scikit_learn(const std::string& name, const Values& values) {
  return matches_recorded("clusters." + name, values, 1e-10);
}

inline testing::AssertionResult as_scikit_learn(const std::string& name, const DNDarray& values) {
  return as_scikit_learn(name, values.tolist<double>());
}

/// Whole on this rank, and on no other.
inline DNDarray on_this_rank(const Serial& x, DType dtype) {
  return asarray(Tensor::from_vector(x.values, x.shape, {.dtype = dtype}),
                 {.comm = Communicator::self()});
}

}  // namespace hearth::test
