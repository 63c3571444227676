// Singular values and eigenvalues, and what is computed from them.

#include "linalg/spectral.hpp"

#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/selection.hpp>

#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "linalg/tall.hpp"

namespace hearth {
namespace detail {
namespace {

constexpr const char* no_convergence = "does not let the iteration converge";

/// Refuses a square that LAPACK cannot decompose, or of which it cannot have its working copies.
void check_decomposable(const char* op, const DNDarray& x, bool with_vectors) {
  // Beyond it, the workspace for the vectors cannot be counted in 32 bits.
  constexpr Index longest_side = 20'000;
  const Index side = std::min(x.shape(-2), x.shape(-1));
  if (x.size() == 0) return;
  check_room_for(op, x, side, side, with_vectors ? 8 : 4);
  if (with_vectors && side > longest_side) {
    fail<ValueError>(
        "{}: a short side of {} is more than the limit of {}; randomized_svd and "
        "lanczos find the leading directions",
        op, side, longest_side);
  }
}

DNDarray replicated_beside(const Tensor& values, const DNDarray& x) {
  return {values, Partition(values.shape()), x.comm()};
}

}  // namespace

linalg::SvdResult thin_svd(const char* op, const DNDarray& x, bool with_vectors) {
  check_decomposable(op, x, with_vectors);
  if (x.ndim() > 2) {
    const Stack stack(op, x);
    const dense::Svd factors = dense::svd(stack.local(), with_vectors);
    refuse_failed(op, stack.joined(factors.failed), no_convergence);
    if (!with_vectors) return {{}, stack.joined(factors.s), {}};
    return {stack.joined(factors.u), stack.joined(factors.s), stack.joined(factors.vh)};
  }
  if (x.shape(0) < x.shape(1)) {
    linalg::SvdResult flipped = thin_svd(op, matrix_transpose(x), with_vectors);
    if (!with_vectors) return flipped;
    return {matrix_transpose(flipped.Vh), flipped.S, matrix_transpose(flipped.U)};
  }
  const DNDarray rows = by_rows(x);
  const dense::Svd factors = tall_svd(rows, with_vectors);
  refuse_failed(op, replicated_beside(factors.failed, x), no_convergence);
  if (!with_vectors) return {{}, replicated_beside(factors.s, x), {}};
  return {with_rows_of(factors.u, rows, x), replicated_beside(factors.s, x),
          replicated_beside(factors.vh, x)};
}

}  // namespace detail

namespace linalg {
namespace {

using namespace detail;

/// The operand, once its size is known to be possible.
DNDarray decomposable(const char* op, const DNDarray& x, bool with_vectors,
                      std::optional<DType> dtype = std::nullopt) {
  check_matrices(op, x);
  check_decomposable(op, x, with_vectors);
  return factorable(op, x, dtype);
}

/// A square matrix that starts with these orthonormal columns, which are their own Q.
DNDarray completed(const DNDarray& columns) { return qr(columns, {.mode = QrMode::complete}).Q; }

/// Which of the singular values of `x` count.
DNDarray above_cutoff(const char* op, const DNDarray& values, const DNDarray& x,
                      const RankOptions& options) {
  const DNDarray largest = values[{ellipsis, Slice{0, 1}}];
  if (const auto* each = std::get_if<DNDarray>(&options.rtol)) {
    const Shape stack(x.shape().begin(), x.shape().end() - 2);
    if (!broadcasts_to(each->shape(), stack)) {
      fail<ValueError>("{}: rtol has shape {}, but the stack has {}", op, each->shape(), stack);
    }
    return values > largest * (*each)[{ellipsis, newaxis}];
  }
  const auto* given = std::get_if<double>(&options.rtol);
  if (given != nullptr && std::isnan(*given)) fail<ValueError>("{}: rtol is NaN", op);
  const auto long_side = static_cast<double>(std::max(x.shape(-2), x.shape(-1)));
  return values > largest * (given != nullptr ? *given : long_side * finfo(values.dtype()).eps);
}

/// The standard's cutoff grows with the long side, and in float32 would drop real directions of
/// tall data: at a million rows, all under 12% of the largest. Rounding errors grow like the root.
RankOptions with_least_squares_cutoff(const RankOptions& options, const DNDarray& a) {
  if (!std::holds_alternative<std::monostate>(options.rtol)) return options;
  const auto long_side = static_cast<double>(std::max(a.shape(-2), a.shape(-1)));
  const auto short_side = static_cast<double>(std::min(a.shape(-2), a.shape(-1)));
  return {std::min(long_side, short_side + 4 * std::sqrt(long_side)) * finfo(a.dtype()).eps};
}

/// V times the inverses of the singular values that count.
DNDarray scaled_right_vectors(const SvdResult& factors, const DNDarray& counts) {
  const DNDarray inverses = where(counts & (factors.S > 0), 1 / factors.S, 0);
  return adjoint(factors.Vh) * inverses[{ellipsis, newaxis, Slice{}}];
}

EighResult decompose_hermitian(const char* op, const DNDarray& x, bool with_vectors) {
  check_square(op, x);
  const PlainArithmetic scope;
  const Stack stack(op, decomposable(op, x, with_vectors));
  const dense::Eigh found = dense::eigh(stack.local(), with_vectors);
  if (is_spread(x)) {
    for (const Tensor& part : {found.values, found.vectors, found.failed}) agreed(x.comm(), part);
  }
  refuse_failed(op, stack.joined(found.failed), no_convergence);
  if (!with_vectors) return {stack.joined(found.values), {}};
  const DNDarray vectors = split_like(stack.joined(found.vectors), x);
  // A view would keep the gathered matrix alive.
  return {stack.joined(found.values), is_spread(x) ? vectors.copy() : vectors};
}

}  // namespace

SvdResult svd(const DNDarray& x, const SvdOptions& options) {
  SvdResult result;
  {
    const PlainArithmetic scope;
    check_matrices("svd", x);
    const Index long_side = std::max(x.shape(-2), x.shape(-1));
    const bool completes = options.full_matrices && x.shape(-2) != x.shape(-1);
    if (completes) {
      Shape full = x.shape();
      full[x.ndim() - 2] = full.back() = long_side;
      checked_size("svd with full_matrices", full);
      check_capacity("svd with full_matrices", Partition(full, x.split(), x.comm().size()),
                     working_dtype(x.dtype()), x);
    }
    result = thin_svd("svd", decomposable("svd", x, true));
    if (completes && x.shape(-2) == long_side) {
      result.U = completed(result.U);
    } else if (completes) {
      result.Vh = matrix_transpose(completed(matrix_transpose(result.Vh)));
    }
  }
  return {not_differentiable("svd", result.U, x), not_differentiable("svd", result.S, x),
          not_differentiable("svd", result.Vh, x)};
}

DNDarray svdvals(const DNDarray& x) {
  constexpr const char* op = "svdvals";
  return not_differentiable(
      op, plainly([&] { return thin_svd(op, decomposable(op, x, false), false).S; }), x);
}

DNDarray matrix_rank(const DNDarray& x, const RankOptions& options) {
  constexpr const char* op = "matrix_rank";
  const PlainArithmetic scope;
  const DNDarray values = thin_svd(op, decomposable(op, x, false), false).S;
  return count_nonzero(above_cutoff(op, values, x, options), -1);
}

DNDarray pinv(const DNDarray& x, const RankOptions& options) {
  constexpr const char* op = "pinv";
  const auto compute = [&] {
    const SvdResult factors = thin_svd(op, decomposable(op, x, true));
    const DNDarray counts = above_cutoff(op, factors.S, x, options);
    return split_like(matmul(scaled_right_vectors(factors, counts), adjoint(factors.U)),
                      matrix_transpose(x));
  };
  return not_differentiable(op, plainly(compute), x);
}

LstsqResult lstsq(const DNDarray& a, const DNDarray& b, const RankOptions& options) {
  constexpr const char* op = "lstsq";
  check_matrices(op, a);
  if (b.ndim() == 0 || b.shape(std::max(b.ndim() - 2, 0)) != a.shape(-2)) {
    fail<ValueError>("lstsq: shapes {} and {} differ in their rows", a.shape(), b.shape());
  }
  LstsqResult result;
  {
    const PlainArithmetic scope;
    const DType dtype = common_dtype(op, a, b);
    const DNDarray matrix = decomposable(op, a, true, dtype);
    DNDarray targets = factorable(op, b, dtype, "b");
    if (b.ndim() == 1) targets = targets[{ellipsis, newaxis}];
    const SvdResult factors = thin_svd(op, matrix);
    const DNDarray counts =
        above_cutoff(op, factors.S, a, with_least_squares_cutoff(options, matrix));
    DNDarray solution =
        matmul(scaled_right_vectors(factors, counts), matmul(adjoint(factors.U), targets));
    if (solution.ndim() == 2 && a.shape(0) >= a.shape(1) && solution.split() == 0) {
      solution.resplit_();
    }
    const DNDarray residuals = sum(square(abs(matmul(matrix, solution) - targets)), -2);
    result = {solution, residuals, count_nonzero(counts, -1), factors.S};
    if (b.ndim() == 1) {
      result.solution = solution[{ellipsis, 0}];
      result.residuals = residuals[{ellipsis, 0}];
    }
  }
  return {not_differentiable(op, result.solution, a, b),
          not_differentiable(op, result.residuals, a, b), result.rank,
          not_differentiable(op, result.singular_values, a)};
}

EighResult eigh(const DNDarray& x) {
  const EighResult result = decompose_hermitian("eigh", x, true);
  return {not_differentiable("eigh", result.eigenvalues, x),
          not_differentiable("eigh", result.eigenvectors, x)};
}

DNDarray eigvalsh(const DNDarray& x) {
  return not_differentiable("eigvalsh", decompose_hermitian("eigvalsh", x, false).eigenvalues, x);
}

}  // namespace linalg
}  // namespace hearth
