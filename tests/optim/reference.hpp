#pragma once

#include <hearth/optim/hybrid_device_optimizer.hpp>

#include "support/testing.hpp"

namespace hearth::test {

using Tensors = std::vector<Tensor>;
using optim::OptimizerOptions;

std::unique_ptr<optim::FusedOptimizer> make_optimizer(const Tensors& parameters,
                                                      const OptimizerOptions& options);

/// One parameter under the published formulas, in float64, sharing nothing with the update rules.
struct Reference {
  Reference(const Tensor& parameter, const OptimizerOptions& options);
  void step(const Tensor& gradient);

  OptimizerOptions options;
  Tensor weight;
  std::map<std::string, Tensor> state;
  int steps = 0;
};

/// A leaf of random values, with no gradient yet.
Tensor random_parameter(const Shape& shape, unsigned seed, DType dtype = float32);

/// Whether each |actual - expected| <= absolute + relative * |expected|, with NaN equal to NaN.
testing::AssertionResult within(const Tensor& actual, const Tensor& expected, double absolute,
                                double relative);

}  // namespace hearth::test
