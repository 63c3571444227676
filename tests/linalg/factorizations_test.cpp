#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/fft.hpp>
#include <hearth/core/linalg_iterative.hpp>
#include <hearth/core/random.hpp>

#include "linalg/dense.hpp"
#include "linalg/matrices.hpp"

namespace hearth::test {
namespace {

using linalg::LinAlgError;
using linalg::QrMode;

HEARTH_LINALG_SUITE(LinalgFactors);
HEARTH_DEVICE_SUITE(LinalgWidePanels);
HEARTH_DEVICE_SUITE(LocalLinalg);

using Check = std::function<void(const DNDarray&, const Plain&)>;

/// Random, ill-conditioned and rank-deficient matrices. On 7 ranks, all but the first shape have
/// shards of fewer rows than columns.
void for_each_matrix(const Check& check) {
  for (const Shape& shape : {Shape{45, 5}, Shape{13, 8}, Shape{14, 14}, Shape{7, 16}}) {
    const Index m = shape[0];
    const Index n = shape[1];
    for_each_form([&](DType t) { return random_matrix(m, n, t); }, check);
    for_each_form(
        [&](DType t) { return with_spectrum(m, n, falling(std::min(m, n), finfo(t).eps), t); },
        check);
    for_each_form([&](DType t) { return random_matrix(m, 2, t) * random_matrix(2, n, t, 2); },
                  check);
  }
}

void for_each_odd_matrix(const Check& check) {
  for (const Split split : {Split(0), Split(1), Split()}) {
    std::vector<Plain> matrices{Plain(30, 4), Plain(5, 5)};
    for (const Shape& shape : {Shape{0, 3}, {3, 0}, {0, 0}, {1, 1}, {1, 7}, {9, 1}}) {
      matrices.push_back(random_matrix(shape[0], shape[1], float32));
    }
    for (const double scale : {1e-30, 1e30}) {
      matrices.push_back(random_matrix(20, 3, float32) * with_diagonal(Values(3, scale), 3, 3));
    }
    matrices.push_back(random_matrix(20, 3, float32) * with_diagonal({1e8, 0, 1e-8}, 3, 3));
    for (const Plain& a : matrices) {
      const DNDarray x = placed(a, split, float32);
      SCOPED_TRACE(testing::Message() << x.shape() << ", split " << split.value_or(-1));
      check(x, Plain(x));
    }
  }
}

void check_qr(const DNDarray& x, const Plain& a, QrMode mode) {
  const auto [Q, R] = linalg::qr(x, {mode});
  const Index inner = mode == QrMode::complete ? a.rows : std::min(a.rows, a.columns);
  EXPECT_EQ(Q.shape(), (Shape{a.rows, inner}));
  EXPECT_EQ(Q.split(), x.split());
  EXPECT_EQ(R.dtype(), x.dtype());
  const Plain q(Q);
  const Plain r(R);
  EXPECT_TRUE(negligible(q * r - a, norm_of(a), a.rows, x.dtype()));
  EXPECT_TRUE(has_orthonormal_columns(q, x.dtype()));
  EXPECT_TRUE(is_triangular(r, true));
  for (Index i = 0; i < std::min(r.rows, r.columns); ++i) {
    EXPECT_TRUE(r(i, i).real() >= 0 && r(i, i).imag() == 0) << r(i, i);
  }
}

void check_svd(const DNDarray& x, const Plain& a, bool full) {
  const auto [U, S, Vh] = linalg::svd(x, {full});
  const Index inner = std::min(a.rows, a.columns);
  EXPECT_EQ(U.shape(), (Shape{a.rows, full ? a.rows : inner}));
  EXPECT_EQ(Vh.shape(), (Shape{full ? a.columns : inner, a.columns}));
  EXPECT_EQ(S.dtype(), finfo(x.dtype()).dtype);
  const Values values = S.tolist<double>();
  EXPECT_TRUE(std::is_sorted(values.rbegin(), values.rend()) && (inner == 0 || values.back() >= 0));
  const Plain u(U);
  const Plain vh(Vh);
  const Index size = std::max(a.rows, a.columns);
  EXPECT_TRUE(negligible(u * with_diagonal(values, u.columns, vh.rows) * vh - a, norm_of(a), size,
                         x.dtype()));
  EXPECT_TRUE(has_orthonormal_columns(u, x.dtype()));
  EXPECT_TRUE(has_orthonormal_columns(adjoint_of(vh), x.dtype()));
}

void check_lu(const DNDarray& x, const Plain& a) {
  const auto [permutation, L, U] = linalg::lu(x);
  const auto order = permutation.tolist<Index>();
  Plain permuted = a;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.columns; ++j) permuted(i, j) = a(order.at(i), j);
  }
  const Plain l(L);
  const Plain u(U);
  EXPECT_TRUE(negligible(l * u - permuted, norm_of(a), a.columns, x.dtype()));
  EXPECT_TRUE(is_triangular(l, false) && is_triangular(u, true));
  // Complex pivots are chosen by |re| + |im|.
  for (const Number entry : l.values) EXPECT_LE(std::abs(entry), is_complex(x.dtype()) ? 1.42 : 1);
  for (Index i = 0; i < l.columns; ++i) EXPECT_EQ(l(i, i), 1.0);
}

void check_cholesky(const DNDarray& x, const Plain& a, bool upper) {
  const DNDarray factor = linalg::cholesky(upper ? triu(x) : tril(x), {upper});
  EXPECT_EQ(factor.partition(), x.partition());
  const Plain l = upper ? adjoint_of(Plain(factor)) : Plain(factor);
  EXPECT_TRUE(is_triangular(l, false));
  EXPECT_TRUE(negligible(l * adjoint_of(l) - a, norm_of(a), a.rows, x.dtype()));
}

void check_eigh(const DNDarray& x, const Plain& a) {
  const auto [eigenvalues, eigenvectors] = linalg::eigh(tril(x));
  const Values values = eigenvalues.tolist<double>();
  const Plain v(eigenvectors);
  EXPECT_TRUE(std::is_sorted(values.begin(), values.end()));
  EXPECT_TRUE(
      negligible(a * v - v * with_diagonal(values, a.rows, a.rows), norm_of(a), a.rows, x.dtype()));
  EXPECT_TRUE(has_orthonormal_columns(v, x.dtype()));
  EXPECT_TRUE(
      negligible(Plain(linalg::eigvalsh(x)) - Plain(eigenvalues), norm_of(a), a.rows, x.dtype()));
}

TEST_P(LinalgFactors, Qr) {
  for_each_matrix([](const DNDarray& x, const Plain& a) { check_qr(x, a, QrMode::reduced); });
  for_each_form([](DType t) { return random_matrix(13, 4, t); },
                [](const DNDarray& x, const Plain& a) { check_qr(x, a, QrMode::complete); });
  for_each_odd_matrix([](const DNDarray& x, const Plain& a) { check_qr(x, a, QrMode::reduced); });
}

TEST_P(LinalgFactors, TallQrIsAccurateAtEveryConditionNumber) {
  for (const DType dtype : {float32, float64}) {
    for (int step = 0; std::pow(13.0, -step) > finfo(dtype).eps / 1e3; ++step) {
      const double last = std::pow(13.0, -step);
      SCOPED_TRACE(last);
      const DNDarray x = placed(with_spectrum(40, 8, falling(8, last), dtype), 0, dtype);
      check_qr(x, Plain(x), QrMode::reduced);
    }
  }
}

TEST_P(LocalLinalg, GramMatricesOfEveryWidth) {
  for (const DType dtype : {float32, float64}) {
    for (const Index width : {1, 7, 16, 37, 70}) {
      const DNDarray x =
          placed(random_matrix(211, 70, dtype), {}, dtype)[{ellipsis, Slice{0, width}}];
      const Plain expected = adjoint_of(Plain(x)) * Plain(x);
      const Plain found(asarray(detail::dense::gram(x.local())));
      EXPECT_TRUE(negligible(found - expected, norm_of(expected), 1, dtype)) << width;
    }
  }
}

TEST_P(LinalgFactors, Svd) {
  for_each_matrix([](const DNDarray& x, const Plain& a) { check_svd(x, a, false); });
  for_each_odd_matrix([](const DNDarray& x, const Plain& a) { check_svd(x, a, true); });
  const Values spectrum = falling(6, 1e-4);
  for_each_form(
      [&](DType t) { return with_spectrum(6, 15, spectrum, t); },
      [&](const DNDarray& x, const Plain& a) {
        check_svd(x, a, true);
        EXPECT_TRUE(near(linalg::svdvals(x).tolist<double>(), spectrum, 15 * finfo(x.dtype()).eps));
      });
}

TEST_P(LinalgFactors, Lu) {
  for_each_matrix(check_lu);
  for_each_odd_matrix(check_lu);
}

TEST_P(LinalgFactors, CholeskyAndEigh) {
  for (const Index n : {1, 4, 14}) {
    for_each_form([&](DType t) { return hermitian(falling(n, 100 * finfo(t).eps), t); },
                  [](const DNDarray& x, const Plain& a) {
                    check_cholesky(x, a, false);
                    check_cholesky(x, a, true);
                    check_eigh(x, a);
                  });
  }
  for_each_form(
      [](DType t) {
        return hermitian({3, 0, -2, 0, 3, 1, 1, 1}, t);
      },
      [](const DNDarray& x, const Plain& a) {
        check_eigh(x, a);
        EXPECT_TRUE(throws<LinAlgError>("cholesky: the matrix is not positive definite",
                                        [&] { linalg::cholesky(x); }));
      });
}

TEST_P(LinalgFactors, TheCutDoesNotChangeTheSigns) {
  for (const Shape& shape : {Shape{30, 4}, Shape{12, 12}, Shape{5, 9}}) {
    const Plain a = random_matrix(shape[0], shape[1], complex128);
    const DNDarray whole = placed(a, {}, complex128);
    for (const int split : {0, 1}) {
      const DNDarray x = placed(a, split, complex128, 3);
      const auto same = [](const DNDarray& p, const DNDarray& q) {
        return norm_of(Plain(p) - Plain(q)) < 1e-11;
      };
      EXPECT_TRUE(same(linalg::qr(x).Q, linalg::qr(whole).Q));
      EXPECT_TRUE(same(linalg::qr(x, {QrMode::r}).R, linalg::qr(whole).R));
      EXPECT_TRUE(same(linalg::svd(x, {false}).U, linalg::svd(whole, {false}).U));
      EXPECT_TRUE(same(linalg::lu(x).permutation, linalg::lu(whole).permutation));
    }
  }
}

TEST_P(LinalgFactors, StacksAreFactoredMatrixByMatrix) {
  for (const DType dtype : {float32, complex128}) {
    for (const Split split : {Split(0), Split(1), Split(3), Split()}) {
      const DNDarray x =
          placed(random_matrix(30, 4, dtype), {}, dtype).reshape({3, 2, 5, 4}).resplit(split);
      const DNDarray square = matmul(matrix_transpose(conj(x)), x).resplit(split);
      const auto [Q, R] = linalg::qr(x, {QrMode::complete});
      const auto [U, S, Vh] = linalg::svd(x);
      const auto [permutation, L, upper] = linalg::lu(square);
      const DNDarray factor = linalg::cholesky(square);
      const auto [values, vectors] = linalg::eigh(square);
      EXPECT_EQ(Q.split(), split == 3 ? 0 : split);
      EXPECT_EQ(values.split(), Q.split());
      for (const Indexers& at : {Indexers{0, 1}, Indexers{2, 0}}) {
        const auto of = [&](const DNDarray& y) { return Plain(y.index(at)); };
        const auto diagonal = [&](const DNDarray& y, Index rows) {
          return with_diagonal(y.index(at).tolist<double>(), rows, 4);
        };
        const Plain a = of(x);
        const Plain b = of(square);
        EXPECT_TRUE(negligible(of(Q) * of(R) - a, norm_of(a), 5, dtype));
        EXPECT_TRUE(negligible(of(U) * diagonal(S, 5) * of(Vh) - a, norm_of(a), 5, dtype));
        for (const DNDarray& q : {Q, U, vectors})
          EXPECT_TRUE(has_orthonormal_columns(of(q), dtype));
        const Plain permuted(take(square.index(at), permutation.index(at)));
        for (const Plain& error :
             {of(L) * of(upper) - permuted, of(factor) * adjoint_of(of(factor)) - b,
              b * of(vectors) - of(vectors) * diagonal(values, 4)}) {
          EXPECT_TRUE(negligible(error, norm_of(b), 4, dtype));
        }
      }
    }
  }
  EXPECT_EQ(linalg::svd(zeros({0, 3, 2}, {.split = 0})).U.shape(), (Shape{0, 3, 3}));
}

// Large enough for the libraries' blocked routines, and for a stack to go matrix by matrix.
TEST_P(LinalgWidePanels, LargerMatrices) {
  const Index n = device().is_gpu() ? 270 : 70;
  const DNDarray x = placed(random_matrix(n + 9, n, float32), 1, float32);
  check_qr(x, Plain(x), QrMode::reduced);
  check_svd(x, Plain(x), false);
  check_lu(x, Plain(x));
  const DNDarray square = matmul(matrix_transpose(x), x);
  check_cholesky(square, Plain(square), false);
  check_eigh(square, Plain(square));
  const DNDarray middling = placed(with_spectrum(70, 50, falling(40, 1e-9), float32), 0, float32);
  check_svd(middling, Plain(middling), false);

  const DNDarray pair = stack({square.resplit(), square.resplit() + eye(n)});
  const Plain second(pair[1]);
  const auto [Q, R] = linalg::qr(pair);
  EXPECT_TRUE(negligible(Plain(Q[1]) * Plain(R[1]) - second, norm_of(second), n, float32));
  for (const auto method : {linalg::svdvals, linalg::eigvalsh}) {
    EXPECT_TRUE(
        negligible(Plain(method(pair)[1]) - Plain(method(pair[1])), norm_of(second), n, float32));
  }
  const Plain l(linalg::cholesky(pair)[1]);
  EXPECT_TRUE(negligible(l * adjoint_of(l) - second, norm_of(second), n, float32));
  EXPECT_TRUE(allclose(linalg::inv(pair, {false})[1], linalg::inv(pair[1]), {0, 1e-4}));
}

TEST_P(LinalgFactors, TruncatedSvdsFindTheLeadingTriplets) {
  const Values spectrum{9, 7, 4, 1e-3, 1e-3, 1e-4};
  for (const Shape& shape : {Shape{24, 14}, Shape{9, 30}}) {
    for_each_form(
        [&](DType t) { return with_spectrum(shape[0], shape[1], spectrum, t); },
        [&](const DNDarray& x, const Plain& a) {
          // The error of the best approximation of rank 3 is 1.42e-3.
          const auto error_of = [&](const auto& found) {
            EXPECT_TRUE(near(found.S.template tolist<double>(), {9, 7, 4}, 1e-5));
            EXPECT_EQ(found.U.split(), x.split() == 0 ? Split(0) : Split());
            EXPECT_EQ(found.Vh.split(), x.split() == 1 ? Split(1) : Split());
            const Plain u(found.U);
            const Plain vh(found.Vh);
            EXPECT_TRUE(has_orthonormal_columns(u, x.dtype()));
            EXPECT_TRUE(has_orthonormal_columns(adjoint_of(vh), x.dtype()));
            double squares = 0;
            for (const Number e : (u * with_diagonal({9, 7, 4}, 3, 3) * vh - a).values) {
              squares += std::norm(e);
            }
            return std::sqrt(squares / (81 + 49 + 16));
          };
          const double best = 1.418e-3 / std::sqrt(81 + 49 + 16);
          EXPECT_NEAR(error_of(linalg::randomized_svd(x, 3, {.oversamples = 2})), best, best / 100);
          const auto by_rank = linalg::hierarchical_svd(x, {.max_rank = 3, .oversamples = 0});
          EXPECT_LE(error_of(by_rank), by_rank.error * 1.01);
          EXPECT_LE(by_rank.error, 1.5 * best);
          const auto by_error = linalg::hierarchical_svd(x, {.rtol = 1e-2});
          EXPECT_LE(error_of(by_error), by_error.error * 1.01);
          EXPECT_LE(by_error.error, 1e-2);
        });
  }
}

TEST_P(LinalgFactors, ASeedGivesTheSameSketchOnAnyCut) {
  const Plain a = random_matrix(20, 15, float64);
  const linalg::RandomizedSvdOptions rough{.oversamples = 0, .power_iterations = 0, .seed = 4};
  const random::State before = random::get_state();
  const Plain expected(linalg::randomized_svd(placed(a, {}), 3, rough).U);
  for (const int split : {0, 1}) {
    const DNDarray found = linalg::randomized_svd(placed(a, split, float64, 1), 3, rough).U;
    EXPECT_LT(norm_of(Plain(found) - expected), 1e-12);
  }
  EXPECT_EQ(random::get_state(), before);
}

TEST_P(LinalgFactors, BadOperandsAreRefusedOnAllRanks) {
  const DNDarray x = eye(6, {.split = 0});
  x[{5, 2}] = NAN;
  const std::function<void(const DNDarray&)> calls[] = {
      [](const DNDarray& y) { linalg::qr(y); },
      [](const DNDarray& y) { linalg::svd(y); },
      [](const DNDarray& y) { linalg::lu(y); },
      linalg::eigh,
      linalg::det,
      linalg::svdvals,
      [](const DNDarray& y) { linalg::cholesky(y); },
      [](const DNDarray& y) { linalg::inv(y); },
      [](const DNDarray& y) { linalg::pinv(y); },
      [](const DNDarray& y) { linalg::solve(y, ones({6})); },
      [](const DNDarray& y) { linalg::lstsq(y, ones({6})); },
      [](const DNDarray& y) { linalg::cg(y, ones({6})); },
      [](const DNDarray& y) { linalg::lanczos(y, 2); },
      [](const DNDarray& y) { linalg::randomized_svd(y, 2); },
      [](const DNDarray& y) { linalg::hierarchical_svd(y, {.max_rank = 2}); }};
  for (const auto& call : calls) {
    EXPECT_TRUE(throws<ValueError>("must be finite, but holds nan at (5, 2)", [&] { call(x); }));
    EXPECT_TRUE(throws<ValueError>("got shape (6,)", [&] { call(x[0]); }));
  }
  EXPECT_TRUE(throws<ValueError>("expected square", [&] { linalg::eigh(ones({3, 2})); }));
  EXPECT_TRUE(throws<ValueError>("short side", [&] { linalg::randomized_svd(eye(3), 4); }));
  EXPECT_TRUE(throws<ValueError>("give max_rank", [&] { linalg::hierarchical_svd(eye(3), {}); }));

  constexpr Index huge = 3'000'000;
  const DNDarray vast = broadcast_to(ones({huge, 1}, {.split = 0}), {huge, huge});
  EXPECT_TRUE(throws<DeviceError>("each rank would hold", [&] { linalg::eigh(vast); }));
  EXPECT_TRUE(throws<DeviceError>("full_matrices", [&] {
    linalg::svd(vast[{ellipsis, Slice{0, 2}}]);
  }));

  const DNDarray tracked = eye(3, {.split = 0}).requires_grad_();
  EXPECT_TRUE(
      throws<ValueError>("cannot pass through det", [&] { linalg::det(tracked).backward(); }));
}

TEST_P(LinalgFactors, SomeRanksWorkAlone) {
  // The second rank takes no part, so a message to the world would hang.
  const Communicator some = Communicator::world().split(rank() == 1 ? 1 : 0);
  const Tensor table = placed(hermitian(falling(9, 0.1), float64), {}).local();
  if (rank() == 1) return;
  const auto results_for = [&](const ArrayOptions& options) {
    const DNDarray x = array(table, options);
    const DNDarray tall = x[{ellipsis, Slice{0, 2}}];
    return std::vector{linalg::qr(x).Q,
                       linalg::qr(tall).Q,
                       linalg::svd(tall).U,
                       linalg::pinv(tall),
                       linalg::lstsq(tall, x).solution,
                       linalg::inv(x),
                       linalg::det(x),
                       linalg::lu(x).L,
                       linalg::cholesky(x),
                       linalg::eigh(x).eigenvectors,
                       linalg::cg(x, x[0], {.rtol = 1e-12}).x,
                       linalg::lanczos(x, 3, {.seed = 1}).T,
                       linalg::randomized_svd(x, 2, {.seed = 1}).U,
                       linalg::hierarchical_svd(tall, {.max_rank = 2}).S,
                       abs(fft::fft2(x))};
  };
  const auto expected = results_for({.comm = Communicator::self()});
  for (const int split : {0, 1}) {
    const auto found = results_for({.split = split, .comm = some});
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(near(found[i].tolist<double>(), expected[i].tolist<double>(), 1e-9)) << i;
    }
  }
}

}  // namespace
}  // namespace hearth::test
