#include <cmath>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/products.hpp>
#include <hearth/core/random.hpp>
#include <hearth/ml/lasso.hpp>
#include <hearth/ml/naive_bayes.hpp>
#include <hearth/ml/scalers.hpp>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;

constexpr ht::Index features = 100;

ht::DNDarray uniform_samples(const Options& options) {
  return ht::random::rand({options.rows(1'000'000), features}, options.split(0));
}

bool is_within(const ht::DNDarray& errors, double bound) {
  return max(abs(errors)).item<double>() <= bound;
}

/// Every tenth feature counts, with the coefficients 1 to 10.
Workload lasso(const Options& options) {
  constexpr double alpha = 0.01;
  const auto x = uniform_samples(options);
  const auto truth = ht::zeros({features}, options.split(std::nullopt));
  truth[ht::Slice{.step = 10}] = ht::arange(1, 11, options.split(std::nullopt));
  const auto y = matmul(x, truth) + 0.1 * ht::random::randn({x.shape(0)}, options.split(0));
  const auto fit = [=] { return ht::ml::Lasso({.alpha = alpha}).fit(x, y); };
  // Independent features shrink by alpha over their variance, which is 1/12.
  const auto check = [=] {
    const auto model = fit();
    const double noise = 10 / std::sqrt(static_cast<double>(x.shape(0)));
    return model.converged_() && is_within(model.coef_() - relu(truth - 12 * alpha), noise);
  };
  return {fit, check};
}

Workload standard_scaler(const Options& options) {
  const auto x = uniform_samples(options);
  const auto scale = [=] { return ht::ml::StandardScaler().fit_transform(x); };
  const auto check = [=] {
    const auto scaled = scale();
    return is_within(mean(scaled, 0), 1e-4) && is_within(var(scaled, 0) - 1, 1e-4);
  };
  return {scale, check};
}

/// Ten classes in random order. Each adds half its label to all features.
auto naive_bayes(bool predicts) {
  return [=](const Options& options) {
    const auto x = uniform_samples(options);
    const auto column = ht::random::randint(0, 10, {x.shape(0), 1}, options.split(0));
    x += 0.5 * column;
    const auto fit = [=] { return ht::ml::GaussianNB().fit(x, column); };
    Workload workload{fit, [=] { return fit().score(x, column) == 1; }};
    if (predicts) workload.run = [x, model = fit()] { model.predict(x); };
    return workload;
  };
}

}  // namespace

Cases model_cases() {
  return {{"lasso", lasso},
          {"standard-scaler", standard_scaler},
          {"naive-bayes-fit", naive_bayes(false)},
          {"naive-bayes-predict", naive_bayes(true)}};
}

}  // namespace bench
