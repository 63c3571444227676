#include <hearth/core/array_functions.hpp>
#include <hearth/core/linalg.hpp>
#include <hearth/core/random.hpp>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;
namespace la = hearth::linalg;

ht::DNDarray tall_matrix(const Options& options) {
  return ht::random::rand({options.rows(200'000), 100}, options.split(0));
}

bool is_near(const ht::DNDarray& found, const ht::DNDarray& expected) {
  return (la::vector_norm(found - expected) <= 1e-5 * la::vector_norm(expected)).item<bool>();
}

bool is_factored(const ht::DNDarray& x, const ht::DNDarray& basis, const ht::DNDarray& rest) {
  const ht::DNDarray wide = basis.astype(ht::float64);
  return is_near(matmul(basis, rest), x) &&
         is_near(matmul(matrix_transpose(wide), wide), ht::eye(x.shape(1), {.comm = x.comm()}));
}

Workload qr_of(const ht::DNDarray& x) {
  return {[=] { la::qr(x); },
          [=] {
            const auto [Q, R] = la::qr(x);
            return is_factored(x, Q, R);
          }};
}

/// A column of zeros leaves only Householder's reflections.
Workload deficient_qr(const Options& options) {
  const ht::DNDarray x = tall_matrix(options);
  x[{ht::ellipsis, 50}] = 0;
  return qr_of(x);
}

Workload svd(const Options& options) {
  const ht::DNDarray x = tall_matrix(options);
  return {[=] { la::svd(x, {.full_matrices = false}); },
          [=] {
            const auto [U, S, Vh] = la::svd(x, {.full_matrices = false});
            return is_factored(x, U, S[{ht::ellipsis, ht::newaxis}] * Vh);
          }};
}

Workload solve(const Options& options) {
  const ht::Index n = options.rows(4000, 3);
  const ht::DNDarray a = ht::random::rand({n, n}, options.split(1, ht::float64));
  const ht::DNDarray b = ht::random::rand({n}, options.split(std::nullopt, ht::float64));
  return {[=] { la::solve(a, b); }, [=] { return is_near(matmul(a, la::solve(a, b)), b); }};
}

}  // namespace

Cases linalg_cases() {
  return {{"qr", [](const Options& options) { return qr_of(tall_matrix(options)); }},
          {"qr-deficient", deficient_qr},
          {"svd", svd},
          {"solve", solve}};
}

}  // namespace bench
