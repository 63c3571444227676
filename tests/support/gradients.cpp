#include "support/gradients.hpp"

#include <hearth/core/grad_mode.hpp>
#include <hearth/core/tensor_functions.hpp>

namespace hearth::test {

testing::AssertionResult matches_finite_differences(
    const std::function<Tensor(const Inputs&)>& function, const Inputs& inputs) {
  Inputs leaves;
  for (const Tensor& x : inputs) leaves.push_back(x.clone().requires_grad_());
  const Tensor result = function(leaves);
  const Tensor weights = random_tensor(result.shape(), 99, float64);
  result.backward(weights);

  const NoGrad no_grad;
  constexpr double step = 1e-6;
  for (std::size_t k = 0; k < leaves.size(); ++k) {
    const Tensor flat = leaves[k].flatten();
    Values slopes = flat.tolist<double>();
    for (Index i = 0; i < flat.size(); ++i) {
      const double original = slopes[i];
      const auto value_at = [&](double x) {
        flat[i] = x;
        return sum(function(leaves) * weights).item<double>();
      };
      slopes[i] = (value_at(original + step) - value_at(original - step)) / (2 * step);
      flat[i] = original;
    }
    if (auto verdict = near(leaves[k].grad(), slopes, 1e-6); !verdict) {
      return verdict << " in the gradient of input " << k;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace hearth::test
