#pragma once

// The inputs of recorded/record_models.py, and comparisons with its results.

#include <hearth/core/tensor_functions.hpp>
#include <hearth/io/checkpoint.hpp>

#include "support/recorded.hpp"
#include "support/scratch.hpp"
#include "support/serial.hpp"

namespace hearth::test::models {

inline Serial serial(const Tensor& x) { return {x.shape(), x.tolist<double>()}; }
inline Tensor vector_of(const Values& values) { return Tensor::from_vector(values); }

/// Feature 2 is constant.
inline Tensor samples() {
  return wave({23, 4}, 0, float64) * vector_of({1, 5, 0, 0.5}) + vector_of({0, -20, 0.1, 3});
}
inline Tensor unseen_samples() {
  return wave({5, 4}, 1, float64) * vector_of({2, 9, 0, 1}) + vector_of({0, -20, 0.1, 3});
}
inline Tensor sample_weights() { return (Tensor::arange(23) % 4).astype(float64) * 0.5; }

/// In uneven shards, of which some are often empty.
inline DNDarray uneven(const Tensor& x, Split split = 0, DType dtype = float64) {
  return spread(serial(x), split, dtype, 3);
}

/// Compares the values that the script keeps, and their sum.
inline testing::AssertionResult as_recorded(const std::string& name, const Values& values,
                                            double tolerance = 1e-9) {
  return matches_recorded("model." + name, values, tolerance);
}

/// The elements of all, one after the other. Collective if any is split.
inline Values joined(const std::vector<DNDarray>& arrays, const Values& then = {}) {
  Values values;
  for (const DNDarray& x : arrays) {
    for (const double value : x.tolist<double>()) values.push_back(value);
  }
  values.insert(values.end(), then.begin(), then.end());
  return values;
}

/// Saves `fitted` on all ranks, and loads it into `fresh` on each rank alone.
template <class Model>
Model reloaded_alone(const Model& fitted, Model fresh) {
  const Scratch scratch;
  io::save_checkpoint(fitted.state_dict(), scratch / "model.h5");
  fresh.load_state_dict(io::load_checkpoint(scratch / "model.h5", {.comm = Communicator::self()}));
  return fresh;
}

inline DNDarray alone(const Tensor& x) {
  return array(x, {.split = 0, .comm = Communicator::self()});
}

inline DNDarray with_entry(const Tensor& x, Index row, Index column, double value, Split split) {
  const Tensor changed = x.clone();
  changed[{row, column}] = value;
  return uneven(changed, split);
}

}  // namespace hearth::test::models
