#include <cmath>
#include <hearth/ml/lasso.hpp>

#include "ml/model_testing.hpp"
#include "support/warnings.hpp"

namespace hearth::test::models {
namespace {

using ml::Lasso;
using ml::LassoOptions;

HEARTH_DEVICE_SUITE(Lassos);

constexpr LassoOptions exact{.alpha = 0.02, .max_iter = 100'000, .tol = 1e-12};

/// Correlated features, of which number 2 is constant.
struct Problem {
  Problem(Index rows, Index features)
      : x(wave({rows, features}, 2, float64) + 0.5 * wave({rows, 1}, 3, float64) + 1) {
    x[{ellipsis, 2}] = 0.1;
    y = 2 * x[{ellipsis, 0}] - 3 * x[{ellipsis, 1}] + x[{ellipsis, -1}] +
        0.3 * wave({rows}, 4, float64) + 5;
  }
  Tensor x;
  Tensor y;
};

double nonzeros(const Lasso& lasso) { return sum(lasso.coef_() != 0).item<double>(); }

void expect_solution(const std::string& name, const Lasso& lasso, const DNDarray& x,
                     const DNDarray& y, double tolerance) {
  const DNDarray& w = lasso.coef_();
  const Values found = joined({w[Slice{0, 8}], w[-1]}, {lasso.intercept_(), lasso.score(x, y)});
  EXPECT_TRUE(as_recorded("lasso." + name, found, tolerance));
  const DNDarray predicted = lasso.predict(x[Slice{0, 6}]);
  EXPECT_EQ(predicted.split().has_value(), x.split().has_value());
  EXPECT_TRUE(as_recorded("lasso." + name + ".predict", joined({predicted}), tolerance));
}

/// With few features the sweeps are scikit-learn's, so even their number agrees.
Lasso expect_same_descent(const std::string& name, const LassoOptions& options, const DNDarray& x,
                          const DNDarray& y) {
  Lasso lasso(options);
  expect_solution(name, lasso.fit(x, y), x, y, 1e-9);
  const Values end{static_cast<double>(lasso.n_iter_()), lasso.dual_gap_(), nonzeros(lasso)};
  EXPECT_TRUE(as_recorded("lasso." + name + ".end", end));
  return lasso;
}

void expect_same_optimum(const std::string& name, const LassoOptions& options, const DNDarray& x,
                         const DNDarray& y) {
  Lasso lasso(options);
  expect_solution(name, lasso.fit(x, y), x, y, x.dtype() == float64 ? 1e-7 : 1e-4);
  EXPECT_TRUE(lasso.converged_());
  EXPECT_EQ(lasso.coef_().dtype(), x.dtype());
  EXPECT_EQ(nonzeros(lasso), recorded("model.lasso." + name + ".end").at(2));
}

TEST_P(Lassos, DescendAsScikitLearnDoes) {
  const Problem tall(40, 8);
  const DNDarray y = uneven(tall.y);
  for_each_layout(serial(tall.x), [&](const DNDarray& x) {
    EXPECT_TRUE(expect_same_descent("tall", {.alpha = 0.05}, x, y).converged_());
  });
  const DNDarray x = uneven(tall.x);
  const DNDarray column = uneven(tall.y.reshape({40, 1}), 1);
  expect_same_descent("origin", {.alpha = 0.05, .fit_intercept = false}, x, column);
  expect_same_descent("positive", {.alpha = 0.05, .positive = true}, x, y.resplit());
  expect_same_descent("empty", {.alpha = 50}, x, y);
}

TEST_P(Lassos, FindTheOptimumAmongManyFeatures) {
  const Problem wide(60, 300);
  const DNDarray y = uneven(wide.y);
  for (const Split split : splits_of(wide.x.shape())) {
    expect_same_optimum("wide", exact, uneven(wide.x, split), y);
  }
  expect_same_optimum("wide", exact, uneven(wide.x, 0, float32), y);
  LassoOptions options = exact;
  options.positive = true;
  expect_same_optimum("wide_positive", options, uneven(wide.x), y);
  options = exact;
  options.fit_intercept = false;
  expect_same_optimum("wide_origin", options, uneven(wide.x), y);
}

TEST_P(Lassos, NeedNoMatrixOfAllPairsOfFeatures) {
  const Problem wide(16, 3000);
  const DNDarray x = array(wide.x, {.split = 0});
  const DNDarray y = array(wide.y, {.split = 0});
  reset_peak_memory();
  EXPECT_TRUE(Lasso({.alpha = 0.3}).fit(x, y).converged_());
  EXPECT_LT(memory_stats().peak - memory_stats().allocated, 4 * wide.x.nbytes());
}

TEST_P(Lassos, KeepTheirDigitsFarFromTheOrigin) {
  const Problem several_blocks(3000, 70);
  expect_same_optimum("long", exact, array(several_blocks.x, {.split = 0, .dtype = float32}),
                      array(several_blocks.y, {.split = 0}));
  for (const Problem& problem : {several_blocks, Problem(60, 300)}) {
    const DNDarray far = array(problem.x + 1e5, {.split = 0, .dtype = float32});
    const DNDarray y = array(problem.y, {.split = 0});
    const Values expected = joined({Lasso(exact).fit(far.astype(float64) - 1e5, y).coef_()});
    EXPECT_TRUE(near(joined({Lasso(exact).fit(far, y + 1e9).coef_()}), expected, 2e-5));
  }
}

TEST_P(Lassos, AreLeastSquaresWithoutAPenalty) {
  const DNDarray x = uneven(samples());
  const DNDarray y = uneven(matmul(samples(), vector_of({2, -1, 0, 4})) + 7);
  Lasso lasso({.alpha = 0, .tol = 1e-20});
  EXPECT_TRUE(lasso.fit(x, y).converged_());
  EXPECT_TRUE(near(joined({lasso.coef_()}, {lasso.intercept_()}), {2, -1, 0, 4, 7}, 1e-8));
  const DNDarray constant = full({23}, 3);
  EXPECT_EQ(lasso.fit(x, constant).score(x, constant), 1);
}

TEST_P(Lassos, WarnOnceIfTheyDoNotConverge) {
  const Problem tall(40, 8);
  const Problem wide(60, 300);
  const HeardWarnings warnings;
  const LassoOptions brief{.alpha = 0.05, .max_iter = 2};
  EXPECT_FALSE(
      expect_same_descent("unfinished", brief, uneven(tall.x), uneven(tall.y)).converged_());
  EXPECT_FALSE(Lasso(brief).fit(uneven(wide.x), uneven(wide.y)).converged_());
  EXPECT_EQ(warnings.count_starting("Lasso: no convergence in"), rank() == 0 ? 2 : 0);
}

TEST_P(Lassos, LoadOnAnotherRankCount) {
  const Problem tall(40, 8);
  const Lasso fitted = Lasso({.alpha = 0.05}).fit(uneven(tall.x), uneven(tall.y));
  const Lasso loaded = reloaded_alone(fitted, Lasso());
  expect_solution("tall", loaded, alone(tall.x), alone(tall.y), 1e-9);
  EXPECT_EQ(loaded.n_iter_(), fitted.n_iter_());
  EXPECT_TRUE(loaded.converged_());
}

TEST_P(Lassos, RefuseBadInput) {
  Lasso lasso;
  EXPECT_TRUE(throws<ml::NotFittedError>("fit first", [&] { lasso.predict(ones({2, 2})); }));
  for (const Problem& problem : {Problem(9, 300), Problem(9, 4)}) {
    const DNDarray x = uneven(problem.x);
    const DNDarray y = uneven(problem.y);
    const DNDarray bad = with_entry(problem.x, 7, 3, std::nan(""), 0);
    EXPECT_TRUE(throws<ValueError>("at (7, 3)", [&] { lasso.fit(bad, y); }));
    EXPECT_TRUE(throws<ValueError>("at (7, 3)", [&] { lasso.fit(x, y).predict(bad); }));
    EXPECT_TRUE(throws<ValueError>("y must be finite", [&] { lasso.fit(x, y / 0); }));
    EXPECT_TRUE(throws<ValueError>("overflows", [&] { lasso.fit(x * 1e200, y); }));
    EXPECT_TRUE(throws<ValueError>("9 samples", [&] { lasso.fit(x, y[Slice{1}]); }));
    EXPECT_TRUE(throws<ValueError>("one column", [&] { lasso.fit(x, x); }));
  }
  EXPECT_TRUE(throws<ValueError>("alpha", [] { return Lasso({.alpha = -1}); }));
  EXPECT_TRUE(throws<ValueError>("max_iter", [] { return Lasso({.max_iter = 0}); }));
}

}  // namespace
}  // namespace hearth::test::models
