// A round reads all features once, for their correlations with the residual, and then solves the
// lasso on a few. All ranks hold the same coefficients, so they take the same branches.

#include <algorithm>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "model_checks.hpp"
#include "regression/coordinate_descent.hpp"
#include "tensor/take.hpp"

namespace hearth::detail {
namespace {

/// The features without a coefficient that a set takes in, at the least.
constexpr Index least_newcomers = 32;
/// The sweeps on a set that is known to lack features.
constexpr Index rough_sweeps = 20;

struct WorkingSet {
  std::vector<Index> features;  ///< Ascending.
  bool is_crowded = false;      ///< Whether it had no room for some that ask for a coefficient.
};

/// The features in use, and up to as many others, which pull hardest.
WorkingSet choose_set(const LassoProblem& problem, const LassoIterate& iterate) {
  const auto pull = [&](Index j) { return problem.pull(iterate.correlations[j]); };
  std::vector<Index> chosen;
  std::vector<Index> others;
  for (Index j = 0; j < std::ssize(iterate.weights); ++j) {
    (iterate.weights[j] != 0 ? chosen : others).push_back(j);
  }
  const Index asking =
      std::ranges::count_if(others, [&](Index j) { return pull(j) > problem.penalty; });
  const Index room = std::min<Index>(
      std::max(least_newcomers, std::min<Index>(asking, std::ssize(chosen))), std::ssize(others));
  std::ranges::nth_element(others, others.begin() + room, {},
                           [&](Index j) { return std::pair(-pull(j), j); });
  chosen.insert(chosen.end(), others.begin(), others.begin() + room);
  std::ranges::sort(chosen);
  return {std::move(chosen), asking > room};
}

class WorkingSets {
 public:
  WorkingSets(const char* op, const LassoProblem& problem, const DNDarray& rows,
              const Tensor& targets, bool centres)
      : op_(op), problem_(problem), rows_(rows) {
    const Index features = rows.shape(1);
    solution_.means.resize(features + 1);
    DNDarray y = cut_like_rows(targets.astype(float64), rows);
    if (centres) {
      const DNDarray means = sum(rows, 0, {.dtype = float64}) / static_cast<double>(rows.shape(0));
      check_finite_through(op, rows, means);
      const auto centred = [](Expr value, Expr centre) {
        return (value - centre).astype(value.dtype());
      };
      rows_ = cut_like_rows(fuse(centred, rows.local(), means.local()), rows);
      solution_.means = means.tolist<double>();
      solution_.means.push_back(mean(y).item<double>());
      y = y - solution_.means.back();
    }
    targets_ = y.local().astype(rows.dtype());
    const auto target_squares = sum(square(y)).item<double>();
    solution_.allowed_gap = problem.tol * target_squares;
    solution_.iterate = {std::vector<double>(features), correlations_with(targets_), target_squares,
                         target_squares};
    solution_.gap = duality_gap(problem, solution_.iterate);
  }

  LassoSolution solve() {
    while (!solution_.converged() && solution_.iterations < problem_.max_iter) {
      ++solution_.iterations;
      if (!improve(choose_set(problem_, solution_.iterate))) break;
    }
    return solution_;
  }

 private:
  std::vector<double> correlations_with(const Tensor& residual) const {
    const Tensor total = matmul(residual, rows_.local()).astype(float64);
    if (rows_.split()) rows_.comm().allreduce(total);
    check_finite_through(op_, rows_, replicated(total, rows_));
    return total.tolist<double>();
  }

  /// Says whether another round can help.
  bool improve(const WorkingSet& set) {
    LassoIterate& whole = solution_.iterate;
    const Tensor positions = Tensor::from_vector(set.features, {}, {.device = rows_.device()});
    const Tensor columns = take_unchecked(rows_.local(), positions, 1);
    std::vector<double> start(set.features.size());
    std::ranges::transform(set.features, start.begin(), [&](Index j) { return whole.weights[j]; });
    LassoProblem part = problem_;
    if (set.is_crowded) part.max_iter = std::min(part.max_iter, rough_sweeps);
    const LassoSolution found =
        descend(part, normal_equations(op_, cut_like_rows(columns, rows_), targets_, false), start);

    const Tensor weights =
        Tensor::from_vector(found.iterate.weights, {}, {rows_.dtype(), rows_.device()});
    whole.correlations = correlations_with(targets_ - matmul(columns, weights));
    // The set's own correlations replace these rounded ones, which could keep the gap open.
    for (Index k = 0; k < std::ssize(set.features); ++k) {
      whole.weights[set.features[k]] = found.iterate.weights[k];
      whole.correlations[set.features[k]] = found.iterate.correlations[k];
    }
    whole.residual_squares = found.iterate.residual_squares;
    whole.residual_dot_targets = found.iterate.residual_dot_targets;
    solution_.gap = duality_gap(problem_, whole);
    solution_.allowed_gap = found.allowed_gap;
    // If the sweeps ran out, and no feature outside the set widens the gap, nothing is left to try.
    return set.is_crowded || solution_.gap != found.gap;
  }

  const char* op_;
  LassoProblem problem_;
  DNDarray rows_;
  Tensor targets_;
  LassoSolution solution_;
};

}  // namespace

LassoSolution descend_in_working_sets(const char* op, const LassoProblem& problem,
                                      const DNDarray& rows, const Tensor& targets, bool centres) {
  return WorkingSets(op, problem, rows, targets, centres).solve();
}

}  // namespace hearth::detail
