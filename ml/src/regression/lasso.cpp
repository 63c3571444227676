#include <hearth/core/array_functions.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/ml/lasso.hpp>
#include <limits>
#include <numeric>

#include "array/capacity.hpp"
#include "model_checks.hpp"
#include "regression/coordinate_descent.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

/// Beyond this, the products of all pairs of features cost more than the passes of working sets.
constexpr Index most_paired_features = 256;

}  // namespace

Lasso::Lasso(const LassoOptions& options) : Estimator("Lasso"), options_(options) {
  check_option_from_zero(name(), "alpha", options.alpha);
  check_option_from_zero(name(), "tol", options.tol);
  if (options.max_iter < 1) {
    fail<ValueError>("{}: max_iter must be at least 1, got {}", name(), options.max_iter);
  }
}

Lasso& Lasso::fit(const DNDarray& x, const DNDarray& y) {
  check_samples(name(), x);
  check_dense_capacity(name(), x);
  const PlainArithmetic scope;
  const DNDarray rows = as_rows(x);
  const DNDarray given = number_for_each_row(name(), "y", y, rows);
  const Tensor targets = given.local().astype(working_dtype(given.dtype()));
  const Index features = x.shape(1);
  const auto samples = static_cast<double>(x.shape(0));
  const LassoProblem problem{options_.alpha * samples, options_.positive, options_.tol,
                             options_.max_iter};
  const bool centres = options_.fit_intercept;
  const LassoSolution solution =
      features > most_paired_features
          ? descend_in_working_sets(name(), problem, rows, targets, centres)
          : descend(problem, normal_equations(name(), rows, targets, centres),
                    std::vector<double>(features));
  if (!solution.converged() && x.comm().rank() == 0) {
    warn(fmt::format(
        "{}: no convergence in {} iterations: the duality gap is {:.3g}, and tol allows {:.3g}; "
        "raise max_iter or alpha, or scale the features",
        name(), solution.iterations, solution.gap / samples, solution.allowed_gap / samples));
  }

  const Tensor coefficients =
      Tensor::from_vector(solution.iterate.weights, {}, {rows.dtype(), rows.device()});
  // As rounded, so that the intercept makes up for the rounding.
  const auto weights = coefficients.tolist<double>();
  const double at_means =
      std::inner_product(weights.begin(), weights.end(), solution.means.begin(), 0.0);
  StateDict learnt;
  learnt.set("coef_", replicated(coefficients, x));
  learnt.set("intercept_", Scalar(solution.means.back() - at_means));
  learnt.set("n_iter_", Scalar(solution.iterations));
  learnt.set("dual_gap_", Scalar(solution.gap / samples));
  learnt.set("converged_", Scalar(solution.converged()));
  set_fitted(features, std::move(learnt));
  return *this;
}

DNDarray Lasso::predict(const DNDarray& x) const {
  check_samples_for(name(), *this, x);
  const PlainArithmetic scope;
  const DNDarray rows = as_rows(x);
  DNDarray result =
      cut_like_rows(matmul(rows.local(), beside_rows(coef_(), rows)) + intercept_(), rows);
  check_finite_through(name(), rows, result);
  return result;
}

double Lasso::score(const DNDarray& x, const DNDarray& y) const {
  check_samples(name(), x);
  const DNDarray predicted = predict(x);
  const DNDarray targets = number_for_each_row(name(), "y", y, predicted).astype(float64);
  if (x.shape(0) == 1) return std::numeric_limits<double>::quiet_NaN();
  const auto error = mean(square(targets - predicted)).item<double>();
  const auto variance = var(targets).item<double>();
  if (variance == 0) return error == 0 ? 1 : 0;
  return 1 - error / variance;
}

void Lasso::check_state(const StateDict& state, Index features) const {
  check_feature_state(name(), state, features, {"coef_"},
                      {"intercept_", "n_iter_", "dual_gap_", "converged_"});
}

}  // namespace hearth::ml
