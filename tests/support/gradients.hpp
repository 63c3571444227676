#pragma once

#include "support/testing.hpp"

namespace hearth::test {

using Inputs = std::vector<Tensor>;

/// Whether autograd's gradient of a random weighting of `function(inputs)` matches central
/// differences. The inputs are float64.
testing::AssertionResult matches_finite_differences(
    const std::function<Tensor(const Inputs&)>& function, const Inputs& inputs);

}  // namespace hearth::test
