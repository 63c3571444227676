#pragma once

#include <hearth/ml/estimator.hpp>

namespace hearth::ml {

struct LassoOptions {
  double alpha = 1;
  bool fit_intercept = true;
  Index max_iter = 1000;
  /// The fit ends when `dual_gap_` is at most this times the mean square of the centred targets.
  double tol = 1e-4;
  bool positive = false;  ///< Allows no negative coefficient.
};

/// Linear regression that minimises |y - x w - b|^2 / (2 samples) + alpha |w|_1, by cyclic
/// coordinate descent. Targets are a vector or a single column, cut in any way.
class Lasso : public Estimator {
 public:
  explicit Lasso(const LassoOptions& options = {});
  const LassoOptions& options() const { return options_; }

  /// If it does not converge, the first rank warns and the last coefficients are kept.
  Lasso& fit(const DNDarray& x, const DNDarray& y);
  /// A vector, split if `x` is.
  DNDarray predict(const DNDarray& x) const;
  /// The coefficient of determination, R^2. NaN for a single sample.
  double score(const DNDarray& x, const DNDarray& y) const;

  /// Replicated.
  const DNDarray& coef_() const { return attribute("coef_"); }
  double intercept_() const { return number("intercept_").to<double>(); }
  /// Sweeps over the features, or for more than 256 of them, rounds with a working set.
  Index n_iter_() const { return number("n_iter_").to<Index>(); }
  /// How far the objective can be above its minimum.
  double dual_gap_() const { return number("dual_gap_").to<double>(); }
  bool converged_() const { return number("converged_").to<bool>(); }

 private:
  void check_state(const StateDict& state, Index features) const override;

  LassoOptions options_;
};

}  // namespace hearth::ml
