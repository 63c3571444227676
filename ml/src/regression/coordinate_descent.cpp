#include "regression/coordinate_descent.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace hearth::detail {
namespace {

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Follows a change of `step` in the coefficient of `feature`.
void update_correlations(const NormalEquations& equations, Index feature, double step,
                         std::vector<double>& correlations) {
  if (step == 0) return;
  const Index count = std::ssize(correlations);
  const double* row = &equations.gram[feature * count];
  for (Index j = 0; j < count; ++j) correlations[j] -= step * row[j];
}

/// Minimises along each coefficient in turn. Says whether they have all but stopped moving.
bool sweep(const LassoProblem& problem, const NormalEquations& equations, LassoIterate& iterate) {
  const Index count = std::ssize(iterate.weights);
  double largest_step = 0;
  double largest_weight = 0;
  for (Index j = 0; j < count; ++j) {
    const double squares = equations.gram[j * count + j];
    if (squares <= 0) continue;
    const double alone = iterate.correlations[j] + iterate.weights[j] * squares;
    const double excess = problem.pull(alone) - problem.penalty;
    const double weight = excess > 0 ? std::copysign(excess, alone) / squares : 0;
    const double step = weight - std::exchange(iterate.weights[j], weight);
    update_correlations(equations, j, step, iterate.correlations);
    largest_step = std::max(largest_step, std::abs(step));
    largest_weight = std::max(largest_weight, std::abs(weight));
  }
  return largest_weight == 0 || largest_step <= problem.tol * largest_weight;
}

}  // namespace

double LassoProblem::pull(double correlation) const {
  return positive ? std::max(correlation, 0.0) : std::abs(correlation);
}

double duality_gap(const LassoProblem& problem, const LassoIterate& iterate) {
  double weight_sum = 0;
  double strongest = 0;
  double gradient_squares = 0;
  for (Index j = 0; j < std::ssize(iterate.weights); ++j) {
    const double pull = problem.pull(iterate.correlations[j]);
    const double slope = iterate.weights[j] == 0 ? pull : iterate.correlations[j];
    weight_sum += std::abs(iterate.weights[j]);
    strongest = std::max(strongest, pull);
    gradient_squares += slope * slope;
  }
  if (problem.penalty == 0) return gradient_squares;
  // The dual point is the residual, shrunk until it is feasible.
  const double shrink = strongest > problem.penalty ? problem.penalty / strongest : 1;
  const double primal = iterate.residual_squares / 2 + problem.penalty * weight_sum;
  const double dual =
      shrink * (iterate.residual_dot_targets - shrink * iterate.residual_squares / 2);
  return std::max(primal - dual, 0.0);
}

LassoSolution descend(const LassoProblem& problem, const NormalEquations& equations,
                      std::vector<double> start) {
  LassoSolution solution{.iterate = {std::move(start), equations.correlations},
                         .allowed_gap = problem.tol * std::max(equations.target_squares, 0.0),
                         .means = equations.means};
  LassoIterate& iterate = solution.iterate;
  for (Index j = 0; j < std::ssize(iterate.weights); ++j) {
    update_correlations(equations, j, iterate.weights[j], iterate.correlations);
  }
  const auto measure = [&] {
    iterate.residual_dot_targets =
        equations.target_squares - dot(iterate.weights, equations.correlations);
    iterate.residual_squares =
        iterate.residual_dot_targets - dot(iterate.weights, iterate.correlations);
    solution.gap = duality_gap(problem, iterate);
  };
  measure();
  while (!solution.converged() && solution.iterations < problem.max_iter) {
    const bool settled = sweep(problem, equations, iterate);
    if (++solution.iterations == problem.max_iter || settled) measure();
  }
  return solution;
}

}  // namespace hearth::detail
