#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/linalg_iterative.hpp>

#include "linalg/matrices.hpp"
#include "support/warnings.hpp"

namespace hearth::test {
namespace {

using linalg::LinAlgError;

HEARTH_LINALG_SUITE(LinalgSolvers);

constexpr double infinity = std::numeric_limits<double>::infinity();

testing::AssertionResult solves(const Plain& a, const DNDarray& x, const Plain& b) {
  const Plain found(x);
  return negligible(a * found - b, norm_of(a) * norm_of(found), a.rows, x.dtype());
}

TEST_P(LinalgSolvers, SolveAndInvert) {
  const auto check = [](const DNDarray& x, const Plain& a) {
    unsigned turn = 0;
    for (const Index columns : {1, 5}) {
      const Plain b = random_matrix(a.rows, columns, x.dtype(), 7);
      for (const Split split : {Split(0), Split(1), Split()}) {
        const DNDarray sides = placed(b, split, x.dtype(), ++turn);
        const DNDarray solution = linalg::solve(x, sides);
        EXPECT_EQ(solution.partition(), sides.partition());
        EXPECT_TRUE(solves(a, solution, b));
      }
    }
    const DNDarray inverse = linalg::inv(x);
    EXPECT_EQ(inverse.partition(), x.partition());
    EXPECT_TRUE(solves(a, inverse, with_diagonal(Values(a.rows, 1), a.rows, a.rows)));
  };
  for_each_form([](DType t) { return random_matrix(11, 11, t); }, check);
  for_each_form([](DType t) { return with_spectrum(5, 5, falling(5, 300 * finfo(t).eps), t); },
                check);
  EXPECT_EQ(linalg::inv(zeros({0, 0}, {.split = 0})).shape(), (Shape{0, 0}));
}

TEST_P(LinalgSolvers, TriangularSolveReadsOneTriangle) {
  for_each_form([](DType t) { return random_matrix(10, 10, t); },
                [](const DNDarray& x, const Plain& a) {
                  for (const int kind : {0, 1, 2, 3}) {
                    const linalg::TriangularOptions options{kind % 2 == 0, kind >= 2};
                    Plain t(options.upper ? triu(x) : tril(x));
                    for (Index i = 0; options.unit_diagonal && i < a.rows; ++i) t(i, i) = 1;
                    const Plain b = random_matrix(a.rows, kind % 3 == 0 ? 1 : 4, x.dtype(), 7);
                    const DNDarray sides = placed(b, 0, x.dtype());
                    EXPECT_TRUE(solves(t, linalg::solve_triangular(x, sides, options), b));
                  }
                });
}

TEST_P(LinalgSolvers, StacksBroadcast) {
  const DNDarray a = placed(random_matrix(9, 3, float64), {}).reshape({3, 1, 3, 3});
  const DNDarray b = placed(random_matrix(6, 2, float64, 2), {}).reshape({2, 3, 2});
  for (const Split a_split : {Split(0), Split(1), Split(3), Split()}) {
    for (const Split b_split : {Split(0), Split(2), Split()}) {
      const DNDarray x = linalg::solve(a.resplit(a_split), b.resplit(b_split));
      EXPECT_EQ(x.shape(), (Shape{3, 2, 3, 2}));
      EXPECT_TRUE(solves(Plain(a[{2, 0}]), x[{2, 1}], Plain(b[1])));
      const DNDarray y = linalg::solve(a.resplit(a_split)[{1, 0}], b.resplit(b_split));
      EXPECT_TRUE(solves(Plain(a[{1, 0}]), y[1], Plain(b[1])));
    }
    const DNDarray vector = b[{0, ellipsis, 0}].resplit(0);
    const DNDarray x = linalg::solve(a.resplit(a_split), vector);
    EXPECT_EQ(x.shape(), (Shape{3, 1, 3}));
    EXPECT_TRUE(solves(Plain(a[{1, 0}]), x[{1, 0}], Plain(vector)));
    EXPECT_TRUE(solves(Plain(a[{2, 0}]), linalg::inv(a.resplit(a_split))[{2, 0}],
                       with_diagonal({1, 1, 1}, 3, 3)));
  }
}

TEST_P(LinalgSolvers, SingularMatricesAreRefusedOnAllRanks) {
  for (const Index n : {3, 12}) {
    for_each_form(
        [n](DType t) { return random_matrix(n, n - 1, t) * random_matrix(n - 1, n, t, 2); },
        [n](const DNDarray& x, const Plain& /*a*/) {
          EXPECT_TRUE(throws<LinAlgError>("solve: the matrix is singular",
                                          [&] { linalg::solve(x, ones({n})); }));
        });
  }
  const DNDarray stack = broadcast_to(eye(2), {5, 2, 2}).resplit(0);
  stack[{4, 1, 1}] = 0;
  EXPECT_TRUE(throws<LinAlgError>("inv: matrix (4,) of the stack is singular",
                                  [&] { linalg::inv(stack, {.check_condition = false}); }));
  EXPECT_TRUE(throws<LinAlgError>("matrix (4,) of the stack is not positive",
                                  [&] { linalg::cholesky(stack); }));
  for (const Split split : {Split(0), Split()}) {
    const DNDarray overflows = array({{1e-300, 0.0, 1e300}, {0.0, 1.0, 0.0}, {1e300, 0.0, 1.0}},
                                     {.split = split, .dtype = float64});
    EXPECT_TRUE(throws<LinAlgError>("is not positive", [&] { linalg::cholesky(overflows); }));
  }
  EXPECT_TRUE(
      throws<LinAlgError>("singular", [&] { linalg::solve_triangular(stack[4], ones({2})); }));
  EXPECT_TRUE(
      throws<ValueError>("differ in their rows", [&] { linalg::solve(eye(3), ones({2})); }));

  // Scaling rows or columns does not make a matrix singular.
  const Plain scales = with_diagonal({1, 1e-25, 1e25}, 3, 3);
  for (const Plain& a :
       {scales * random_matrix(3, 3, float64), random_matrix(3, 3, float64) * scales}) {
    EXPECT_NO_THROW(linalg::inv(placed(a, 0)));
  }
}

TEST_P(LinalgSolvers, TheConditionCheckSeesPastRoundingAndScales) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Index n = 3 + seed % 10;
    const DNDarray deficient = placed(
        random_matrix(n, n - 1, float64, seed) * random_matrix(n - 1, n, float64, seed + 200), {});
    EXPECT_THROW(linalg::inv(deficient), LinAlgError) << seed;
  }
  // A tridiagonal system whose equations have different units.
  constexpr Index n = 10;
  Plain a(n, n);
  Plain b(n, 1);
  for (Index i = 0; i < n; ++i) {
    for (Index j = std::max<Index>(i - 1, 0); j < std::min(i + 2, n); ++j) {
      a(i, j) = (i == j ? 4 : 1) * std::pow(1e3, i - 5);
      b(i, 0) += a(i, j);
    }
  }
  for (const Split split : {Split(0), Split(1), Split()}) {
    const DNDarray x = placed(a, split, float32);
    const DNDarray side = placed(b, 0, float32);
    EXPECT_TRUE(near(linalg::solve(x, side).tolist<double>(), Values(n, 1), 1e-5));
    // The transpose has the scales in its columns, and must be left as it is.
    const DNDarray inverses = linalg::inv(stack({x, matrix_transpose(x)}));
    for (const DNDarray& inverse : {inverses[0], matrix_transpose(inverses[1])}) {
      EXPECT_TRUE(near(matmul(inverse, side).tolist<double>(), Values(n, 1), 1e-5));
    }
    // No scales of the rows mend this one.
    const DNDarray steep = eye(20, {.split = split}) + 3 * triu(roll(eye(20), 1, 1));
    EXPECT_THROW(linalg::inv(steep), LinAlgError);
  }
}

TEST_P(LinalgSolvers, Determinants) {
  for_each_form(
      [](DType t) {
        return hermitian({2, -3, 0.5, 4, -1, -1, 7}, t);
      },
      [](const DNDarray& x, const Plain& /*a*/) {
        const double tolerance = 100 * finfo(x.dtype()).eps;
        EXPECT_LT(std::abs(linalg::det(x).item<Number>() + 84.0), 84 * tolerance);
        const auto [sign, logarithm] = linalg::slogdet(x);
        EXPECT_LT(std::abs(sign.item<Number>() + 1.0), tolerance);
        EXPECT_NEAR(logarithm.item<double>(), std::log(84), tolerance);
        EXPECT_EQ(logarithm.dtype(), finfo(x.dtype()).dtype);
      });
  for (const Split split : {Split(0), Split(1), Split()}) {
    const DNDarray singular = ones({5, 5}, {.split = split});
    EXPECT_EQ(linalg::det(singular).item<double>(), 0);
    EXPECT_EQ(linalg::slogdet(singular).sign.item<double>(), 0);
    EXPECT_EQ(linalg::slogdet(singular).logabsdet.item<double>(), -infinity);
    EXPECT_EQ(linalg::det(zeros({0, 0}, {.split = split})).item<double>(), 1);
    const Plain wide_range = with_diagonal({1e200, 1e200, -1e-200, 2e-200}, 4, 4);
    EXPECT_NEAR(linalg::det(placed(wide_range, split)).item<double>(), -2, 1e-12);
    const DNDarray integers = array({{{0, 1}, {1, 0}}, {{16777217, 0}, {0, 1}}}, {.split = split});
    EXPECT_EQ(linalg::det(integers).tolist<double>(), (Values{-1, 16777217}));
  }
}

TEST_P(LinalgSolvers, LeastSquaresAndPseudoInverse) {
  for (const Shape& shape : {Shape{20, 4}, Shape{5, 9}}) {
    for_each_form(
        [&](DType t) {
          return with_spectrum(shape[0], shape[1], {3, 2, 1}, t);
        },
        [](const DNDarray& x, const Plain& a) {
          const DType dtype = x.dtype();
          EXPECT_EQ(linalg::matrix_rank(x).item<Index>(), 3);
          EXPECT_EQ(linalg::matrix_rank(x, {.rtol = 0.5}).item<Index>(), 2);
          // Penrose's conditions.
          const Plain p(linalg::pinv(x));
          for (const Plain& error : {a * p * a - a, p * a * p - p, adjoint_of(a * p) - a * p,
                                     adjoint_of(p * a) - p * a}) {
            EXPECT_TRUE(negligible(error, norm_of(a), 9, dtype));
          }
          const Plain b = random_matrix(a.rows, 1, dtype, 7);
          const auto found = linalg::lstsq(x, placed(b, 0, dtype, 1)[{ellipsis, 0}]);
          EXPECT_TRUE(negligible(Plain(found.solution) - p * b, norm_of(b), 9, dtype));
          const Plain rest = a * p * b - b;
          EXPECT_NEAR(found.residuals.item<double>(), (adjoint_of(rest) * rest)(0, 0).real(), 1e-4);
          EXPECT_EQ(found.rank.item<Index>(), 3);
        });
  }
  const DNDarray pair = broadcast_to(diag(array({1.0, 0.1})), {2, 2, 2}).resplit(0);
  EXPECT_EQ(linalg::matrix_rank(pair, {array({0.5, 0.01})}).tolist<double>(), (Values{1, 2}));
  EXPECT_EQ(linalg::pinv(zeros({3, 2}, {.split = 0})).tolist<double>(), Values(6, 0));
}

TEST_P(LinalgSolvers, LeastSquaresKeepsTheDirectionsOfTallData) {
  constexpr Index rows = 100'000;
  const DNDarray wave = sin(arange(rows, {.split = 0, .dtype = float32}));
  const DNDarray constant = ones_like(wave);
  // The second singular value is 0.5% of the first, and the third is 0.
  const auto found = linalg::lstsq(stack({constant, wave / 100, constant}, 1), wave / 10 + 2);
  EXPECT_EQ(found.rank.item<Index>(), 2);
  EXPECT_TRUE(near(found.solution.tolist<double>(), {1, 10, 1}, 1e-3));
}

TEST_P(LinalgSolvers, ConjugateGradients) {
  for_each_form([](DType t) { return hermitian(falling(9, 0.1), t); },
                [](const DNDarray& x, const Plain& a) {
                  const Plain b = random_matrix(9, 1, x.dtype(), 7);
                  const DNDarray side = placed(b, 0, x.dtype(), 1)[{ellipsis, 0}];
                  const auto found = linalg::cg(x, side, {.rtol = 100 * finfo(x.dtype()).eps});
                  EXPECT_TRUE(found.converged);
                  EXPECT_LE(found.iterations, 12);
                  EXPECT_EQ(found.x.partition(), side.partition());
                  EXPECT_TRUE(solves(a, found.x, b));
                });

  const DNDarray weights = arange(1.0, 21.0, {.split = 0, .dtype = float64});
  const auto weigh = [&](const DNDarray& v) { return v * weights; };
  const auto exact = linalg::cg(weigh, weights * 1e-200,
                                {.preconditioner = [&](const DNDarray& v) { return v / weights; }});
  EXPECT_EQ(exact.iterations, 1);
  EXPECT_TRUE(near((exact.x * 1e200).tolist<double>(), Values(20, 1), 1e-14));
  EXPECT_EQ(linalg::cg(weigh, weights, {.x0 = ones({20})}).iterations, 0);

  const HeardWarnings warnings;
  EXPECT_FALSE(linalg::cg(weigh, weights, {.max_iterations = 2}).converged);
  EXPECT_EQ(warnings.count_starting("cg: after 2 iterations"), rank() == 0 ? 1 : 0);
  EXPECT_TRUE(throws<LinAlgError>("not positive definite",
                                  [&] { linalg::cg(-eye(4, {.split = 0}), ones({4})); }));
}

TEST_P(LinalgSolvers, LanczosGoesOnPastAnInvariantSubspace) {
  for_each_form(
      [](DType t) {
        return hermitian({5, 5, 5, -1, -1, 2, 0}, t);
      },
      [](const DNDarray& x, const Plain& a) {
        const auto [V, T] = linalg::lanczos(x, 7, {.seed = 1});
        const Plain v(V);
        EXPECT_TRUE(has_orthonormal_columns(v, x.dtype()));
        EXPECT_TRUE(negligible(a * v - v * Plain(T), norm_of(a), 7, x.dtype()));
        EXPECT_FALSE(any(triu(T, 2)).item<bool>());
      });
  const auto twice = [](const DNDarray& v) { return 2 * v; };
  const auto found = linalg::lanczos(twice, 3, {.v0 = ones({4}, {.split = 0})});
  EXPECT_TRUE(near(found.T.tolist<double>(), {2, 0, 0, 0, 2, 0, 0, 0, 2}, 1e-6));
  EXPECT_TRUE(has_orthonormal_columns(Plain(found.V), float32));
}

TEST_P(LinalgSolvers, Norms) {
  const Serial matrix{{2, 3}, {1, -2, 2, 0, 3, -4}};
  for_each_layout(matrix, [](const DNDarray& x) {
    const auto rows = [&](double ord) { return linalg::vector_norm(x, 1, {.ord = ord}); };
    EXPECT_TRUE(holds(rows(2), {{2}, {3, 5}}));
    EXPECT_TRUE(holds(rows(1), {{2}, {5, 7}}));
    EXPECT_TRUE(holds(rows(0), {{2}, {3, 2}}));
    EXPECT_TRUE(holds(rows(infinity), {{2}, {2, 4}}));
    EXPECT_TRUE(holds(rows(-infinity), {{2}, {1, 0}}));
    EXPECT_TRUE(holds(rows(-1), {{2}, {0.5, 0}}, 1e-14));
    EXPECT_TRUE(holds(rows(3), {{2}, {std::cbrt(17), std::cbrt(91)}}, 1e-14));
    EXPECT_TRUE(holds(linalg::vector_norm(x, all_axes, {.keepdims = true}),
                      {{1, 1}, {std::sqrt(34)}}, 1e-15));
    for (const double scale : {1e-200, 1e200}) {
      EXPECT_TRUE(holds(linalg::vector_norm(x * scale, 1) / scale, {{2}, {3, 5}}, 1e-15));
    }
    // The eigenvalues of x x' = [[9, -14], [-14, 25]].
    const double large = std::sqrt(17 + std::sqrt(260));
    const double small = std::sqrt(17 - std::sqrt(260));
    const std::pair<std::variant<std::string, double>, double> expected[] = {{"fro", std::sqrt(34)},
                                                                             {"nuc", large + small},
                                                                             {2.0, large},
                                                                             {-2.0, small},
                                                                             {1.0, 6},
                                                                             {-1.0, 1},
                                                                             {infinity, 7},
                                                                             {-infinity, 5}};
    for (const auto& [ord, value] : expected) {
      EXPECT_TRUE(holds(linalg::matrix_norm(x, {true, ord}), {{1, 1}, {value}}, 1e-14));
    }
  });
  EXPECT_EQ(linalg::vector_norm(array({Number(3, 4)}, {.split = 0})).item<double>(), 5);
  EXPECT_EQ(linalg::vector_norm(zeros({0}, {.split = 0})).item<double>(), 0);
  EXPECT_EQ(linalg::vector_norm(array({1.0, infinity}, {.split = 0})).item<double>(), infinity);
  EXPECT_TRUE(throws<ValueError>("ord is 3", [] { linalg::matrix_norm(eye(2), {.ord = 3.0}); }));

  const DNDarray tracked = array({{3.0, 4.0}, {0.0, 0.0}}, {.split = 1}).requires_grad_();
  sum(linalg::vector_norm(tracked, 1)).backward();
  EXPECT_TRUE(holds(tracked.grad(), {{2, 2}, {0.6, 0.8, 0, 0}}, 1e-15));
}

TEST_P(LinalgSolvers, PowersCrossProductsAndTraces) {
  for_each_layout({{2, 2}, {1, 1, 1, 0}}, [](const DNDarray& x) {
    EXPECT_TRUE(holds(linalg::matrix_power(x.astype(int64), 10), {{2, 2}, {89, 55, 55, 34}}));
    EXPECT_TRUE(holds(linalg::matrix_power(x, 0), {{2, 2}, {1, 0, 0, 1}}));
    EXPECT_TRUE(holds(linalg::matrix_power(x, -3), {{2, 2}, {-1, 2, 2, -3}}, 1e-15));
  });
  for_each_layout(counting({2, 2, 3}), [](const DNDarray& x) {
    EXPECT_TRUE(holds(linalg::trace(x, {.offset = 1}), {{2}, {6, 18}}));
    EXPECT_TRUE(holds(linalg::diagonal(x), {{2, 2}, {0, 4, 6, 10}}));
    EXPECT_TRUE(holds(linalg::cross(x[0], array({1, 0, 2})), {{2, 3}, {2, 2, -1, 8, -1, -4}}));
    EXPECT_TRUE(throws<ValueError>("length 3", [&] { linalg::cross(x, x, 0); }));
  });
}

}  // namespace
}  // namespace hearth::test
