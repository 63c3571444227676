#include "optim/reference.hpp"

#include <cmath>
#include <hearth/core/tensor_functions.hpp>

namespace hearth::test {
namespace {

using namespace optim;

Tensor& state_of(Reference& r, const std::string& name, double initial = 0) {
  return r.state.try_emplace(name, Tensor::full({}, initial, {float64, r.weight.device()}))
      .first->second;
}

void update(Reference& r, Tensor g, const SGDOptions& o) {
  if (!o.wd_after_momentum) g = g + o.weight_decay * r.weight;
  if (o.momentum != 0) {
    Tensor& b = state_of(r, "momentum_buffer");
    b = r.steps == 1 ? g : o.momentum * b + (1 - o.dampening) * g;
    g = o.nesterov ? g + o.momentum * b : b;
  }
  if (o.wd_after_momentum) g = g + o.weight_decay * r.weight;
  r.weight = r.weight - o.lr * g;
}

template <class Options>
Tensor adam_direction(Reference& r, Tensor g, const Options& o, bool amsgrad) {
  if (!o.adam_w_mode) g = g + o.weight_decay * r.weight;
  const auto [beta1, beta2] = o.betas;
  Tensor& m = state_of(r, "exp_avg");
  Tensor& v = state_of(r, "exp_avg_sq");
  m = beta1 * m + (1 - beta1) * g;
  v = beta2 * v + (1 - beta2) * g * g;
  if (amsgrad) state_of(r, "max_exp_avg_sq") = maximum(state_of(r, "max_exp_avg_sq"), v);
  const auto corrected = [&](const Tensor& x, double beta) {
    return o.bias_correction ? x / (1 - std::pow(beta, r.steps)) : x;
  };
  Tensor u = corrected(m, beta1) /
             (sqrt(corrected(amsgrad ? state_of(r, "max_exp_avg_sq") : v, beta2)) + o.eps);
  return o.adam_w_mode ? u + o.weight_decay * r.weight : u;
}

template <class Options>
  requires requires(Options o) { o.amsgrad; }
void update(Reference& r, const Tensor& g, const Options& o) {
  r.weight = r.weight - o.lr * adam_direction(r, g, o, o.amsgrad);
}

void update(Reference& r, const Tensor& g, const LAMBOptions& o) {
  const Tensor u = adam_direction(r, g, o, false);
  const auto weight_norm = sqrt(sum(r.weight * r.weight)).item<double>();
  const auto update_norm = sqrt(sum(u * u)).item<double>();
  const double trust = weight_norm > 0 && update_norm > 0
                           ? std::clamp(weight_norm / update_norm, o.min_coeff, o.max_coeff)
                           : 1;
  r.weight = r.weight - o.lr * trust * u;
}

void update(Reference& r, Tensor g, const AdagradOptions& o) {
  if (!o.adagrad_w_mode) g = g + o.weight_decay * r.weight;
  Tensor& s = state_of(r, "sum", o.initial_accumulator_value);
  s = s + g * g;
  Tensor u = g / (sqrt(s) + o.eps);
  if (o.adagrad_w_mode) u = u + o.weight_decay * r.weight;
  r.weight = r.weight - o.lr / (1 + (r.steps - 1) * o.lr_decay) * u;
}

void update(Reference& r, const Tensor& g, const LionOptions& o) {
  Tensor& m = state_of(r, "exp_avg");
  r.weight =
      r.weight * (1 - o.lr * o.weight_decay) - o.lr * sign(o.betas[0] * m + (1 - o.betas[0]) * g);
  m = o.betas[1] * m + (1 - o.betas[1]) * g;
}

template <class... Classes>
std::unique_ptr<FusedOptimizer> make_among(const Tensors& parameters,
                                           const OptimizerOptions& options) {
  std::unique_ptr<FusedOptimizer> made;
  const auto try_class = [&]<class Class>(const auto& own) {
    if constexpr (std::is_constructible_v<Class, Tensors, decltype(own)>)
      made = std::make_unique<Class>(parameters, own);
  };
  std::visit([&](const auto& own) { (try_class.template operator()<Classes>(own), ...); }, options);
  return made;
}

}  // namespace

std::unique_ptr<FusedOptimizer> make_optimizer(const Tensors& parameters,
                                               const OptimizerOptions& options) {
  return make_among<SGD, Adam, AdamW, Adagrad, Lion, LAMB>(parameters, options);
}

Reference::Reference(const Tensor& parameter, const OptimizerOptions& options)
    : options(options), weight(parameter.detach().astype(float64).clone()) {}

void Reference::step(const Tensor& gradient) {
  ++steps;
  std::visit([&](const auto& own) { update(*this, gradient.astype(float64), own); }, options);
}

Tensor random_parameter(const Shape& shape, unsigned seed, DType dtype) {
  return random_tensor(shape, seed, dtype).requires_grad_();
}

testing::AssertionResult within(const Tensor& actual, const Tensor& expected, double absolute,
                                double relative) {
  const Tensor a = actual.detach().to(expected.device()).astype(float64).flatten();
  const Tensor e = expected.detach().astype(float64).flatten();
  if (allclose(a, e, {.rtol = relative, .atol = absolute, .equal_nan = true}))
    return testing::AssertionSuccess();
  const auto worst = argmax(abs(a - e) - relative * abs(e)).item<Index>();
  return testing::AssertionFailure() << "element " << worst << " is " << to_string(a[worst].item())
                                     << ", not " << to_string(e[worst].item());
}

}  // namespace hearth::test
