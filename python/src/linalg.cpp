#include <hearth/core/linalg_iterative.hpp>

#include "options.hpp"

HEARTH_ENUM(linalg::QrMode, "reduced", "complete", "r")
HEARTH_OPTIONS(linalg::RandomizedSvdOptions, oversamples, power_iterations, seed)
HEARTH_OPTIONS(linalg::HierarchicalSvdOptions, max_rank, rtol, oversamples)
HEARTH_OPTIONS(linalg::CgOptions, x0, rtol, atol, max_iterations)
HEARTH_OPTIONS(linalg::LanczosOptions, v0, seed)

namespace hearth::python {
namespace {

namespace la = linalg;
using X = const DNDarray&;
using MaybeX = const std::optional<DNDarray>&;
using Arrays = std::vector<DNDarray>;

la::RankOptions cutoff(std::optional<double> number, MaybeX each) {
  if (each) return {*each};
  return number ? la::RankOptions{*number} : la::RankOptions{};
}

Arrays listed(const la::SvdResult& result) { return {result.U, result.S, result.Vh}; }

/// Of a matrix or of a function.
template <class Operator>
void define_krylov(nb::module_& m, const char* cg, const char* lanczos) {
  m.def(
      cg,
      [](const Operator& a, X b, la::CgOptions options,
         const std::optional<la::LinearOperator>& preconditioner) {
        options.preconditioner = preconditioner.value_or(nullptr);
        const auto [x, converged, iterations, residual] = la::cg(a, b, options);
        return std::tuple(x, converged, iterations, residual);
      },
      unlocked);
  m.def(
      lanczos,
      [](const Operator& a, Index steps, const la::LanczosOptions& options) {
        const auto [V, T] = la::lanczos(a, steps, options);
        return Arrays{V, T};
      },
      unlocked);
}

HEARTH_BINDINGS(linalg, "linalg", m) {
  using Number = std::optional<double>;
  m.def(
      "matmul", [](X a, X b) { return matmul(a, b); }, unlocked);
  m.def("tensordot", nb::overload_cast<X, X, const Shape&, const Shape&>(&tensordot), unlocked);
  m.def("tensordot_last", nb::overload_cast<X, X, int>(&tensordot), unlocked);
  m.def("vecdot", &vecdot, unlocked);
  m.def("outer", &outer, unlocked);
  m.def("cross", &la::cross, unlocked);
  m.def("matrix_power", &la::matrix_power, unlocked);
  m.def(
      "vector_norm",
      [](X x, MaybeAxes axes, bool keepdims, double ord) {
        return la::vector_norm(x, axes_of(axes), {keepdims, ord});
      },
      unlocked);
  m.def(
      "matrix_norm",
      [](X x, bool keepdims, double ord) {
        return la::matrix_norm(x, {keepdims, ord});
      },
      unlocked);
  m.def(
      "named_norm",
      [](X x, bool keepdims, const std::string& ord) {
        return la::matrix_norm(x, {keepdims, ord});
      },
      unlocked);

  m.def(
      "qr",
      [](X x, la::QrMode mode) {
        const auto [Q, R] = la::qr(x, {mode});
        return Arrays{Q, R};
      },
      unlocked);
  m.def(
      "svd", [](X x, bool full) { return listed(la::svd(x, {full})); }, unlocked);
  m.def("svdvals", &la::svdvals, unlocked);
  m.def(
      "matrix_rank",
      [](X x, Number rtol, MaybeX each) { return la::matrix_rank(x, cutoff(rtol, each)); },
      unlocked);
  m.def(
      "pinv", [](X x, Number rtol, MaybeX each) { return la::pinv(x, cutoff(rtol, each)); },
      unlocked);
  m.def(
      "lstsq",
      [](X a, X b, Number rtol, MaybeX each) {
        const auto [solution, residuals, rank, values] = la::lstsq(a, b, cutoff(rtol, each));
        return Arrays{solution, residuals, rank, values};
      },
      unlocked);
  m.def(
      "eigh",
      [](X x) {
        const auto [values, vectors] = la::eigh(x);
        return Arrays{values, vectors};
      },
      unlocked);
  m.def("eigvalsh", &la::eigvalsh, unlocked);
  m.def(
      "cholesky", [](X x, bool upper) { return la::cholesky(x, {upper}); }, unlocked);
  m.def(
      "lu",
      [](X x) {
        const auto [permutation, L, U] = la::lu(x);
        return Arrays{permutation, L, U};
      },
      unlocked);
  m.def(
      "solve", [](X a, X b, bool check) { return la::solve(a, b, {check}); }, unlocked);
  m.def(
      "inv", [](X x, bool check) { return la::inv(x, {check}); }, unlocked);
  m.def(
      "solve_triangular",
      [](X a, X b, bool upper, bool unit) {
        return la::solve_triangular(a, b, {upper, unit});
      },
      unlocked);
  m.def("det", &la::det, unlocked);
  m.def(
      "slogdet",
      [](X x) {
        const auto [sign, logarithm] = la::slogdet(x);
        return Arrays{sign, logarithm};
      },
      unlocked);

  m.def(
      "randomized_svd",
      [](X x, Index rank, const la::RandomizedSvdOptions& options) {
        return listed(la::randomized_svd(x, rank, options));
      },
      unlocked);
  m.def(
      "hierarchical_svd",
      [](X x, const la::HierarchicalSvdOptions& options) {
        const auto [U, S, Vh, error] = la::hierarchical_svd(x, options);
        return std::tuple(U, S, Vh, error);
      },
      unlocked);
  define_krylov<DNDarray>(m, "cg", "lanczos");
  define_krylov<la::LinearOperator>(m, "cg_of_function", "lanczos_of_function");
}

}  // namespace
}  // namespace hearth::python
