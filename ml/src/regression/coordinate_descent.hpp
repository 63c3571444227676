#pragma once

// The lasso's solvers. Their objective is the estimator's times the number of samples.

#include "regression/normal_equations.hpp"

namespace hearth::detail {

struct LassoProblem {
  double penalty = 0;
  bool positive = false;
  double tol = 0;
  Index max_iter = 0;

  /// How hard a correlation with the residual pulls a coefficient away from 0.
  double pull(double correlation) const;
};

/// Coefficients w, and what the stopping rule needs to know of their residual r = y - x w.
struct LassoIterate {
  std::vector<double> weights;
  std::vector<double> correlations;  ///< x'r.
  double residual_squares = 0;       ///< r'r.
  double residual_dot_targets = 0;   ///< r'y.
};

struct LassoSolution {
  LassoIterate iterate;
  Index iterations = 0;
  double gap = 0;
  double allowed_gap = 0;
  std::vector<double> means;  ///< As in NormalEquations.

  bool converged() const { return gap <= allowed_gap; }
};

/// Without a penalty there is no dual, and the gradient's squared norm stands in for the gap.
double duality_gap(const LassoProblem& problem, const LassoIterate& iterate);

/// Cyclic sweeps on the host, from `start`.
LassoSolution descend(const LassoProblem& problem, const NormalEquations& equations,
                      std::vector<double> start);

/// For many features: descends on those in use and the most promising others, until no other is
/// needed. The arguments are those of `normal_equations`.
LassoSolution descend_in_working_sets(const char* op, const LassoProblem& problem,
                                      const DNDarray& rows, const Tensor& targets, bool centres);

}  // namespace hearth::detail
