#include <hearth/core/tensor_functions.hpp>

#include "base/dispatch.hpp"
#include "functional/checks.hpp"
#include "state/gradient_reducer.hpp"

namespace hearth::nn::utils {

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm) {
  if (!(max_norm >= 0)) {
    detail::fail<ValueError>("clip_grad_norm_: max_norm must be at least 0, not {}", max_norm);
  }
  detail::GradientReducer::complete_gradients(parameters);
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined()) gradients.push_back(parameter.grad());
  }
  if (gradients.empty()) return Tensor::zeros({});

  Tensor squares = Tensor::zeros({}, {float64, gradients[0].device()});
  for (const Tensor& gradient : gradients) {
    squares += sum(square(detail::widened(gradient)), {}, {.dtype = float64}).to(squares.device());
  }
  Tensor norm = sqrt(squares).astype(detail::compute_dtype(gradients[0].dtype()));
  const Tensor factor = minimum(max_norm / (norm + 1e-6), 1);
  for (const Tensor& gradient : gradients) gradient *= factor.to(gradient.device());
  return norm;
}

}  // namespace hearth::nn::utils
