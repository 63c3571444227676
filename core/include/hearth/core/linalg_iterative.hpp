#pragma once

// Methods for a matrix of which only a few directions matter, or that is too large to factor.
// Dtypes and errors are those of linalg.hpp.

#include <hearth/core/linalg.hpp>

namespace hearth::linalg {

struct RandomizedSvdOptions {
  Index oversamples = 10;
  int power_iterations = 2;
  /// Without one, it draws from the program's random stream.
  std::optional<std::uint64_t> seed = std::nullopt;
};

/// The leading `rank` singular triplets. U is cut like the rows of `x` and Vh like its columns.
SvdResult randomized_svd(const DNDarray& x, Index rank, const RandomizedSvdOptions& options = {});

/// At least one of the first two is needed. `max_rank` wins.
struct HierarchicalSvdOptions {
  std::optional<Index> max_rank = std::nullopt;
  /// The error allowed, relative to `x`, in the Frobenius norm.
  std::optional<double> rtol = std::nullopt;
  /// Directions beyond `max_rank` that are kept until the last step.
  Index oversamples = 5;
};

struct HierarchicalSvdResult {
  DNDarray U;
  DNDarray S;
  DNDarray Vh;
  double error = 0;  ///< A bound on the relative error, but for rounding.
};

/// Truncates each shard's SVD, and merges those in a tree. So within its error, the result depends
/// on the cut. U is cut like the rows of `x` and Vh like its columns.
HierarchicalSvdResult hierarchical_svd(const DNDarray& x, const HierarchicalSvdOptions& options);

/// A matrix, given by its product with a vector. All ranks call it together.
using LinearOperator = std::function<DNDarray(const DNDarray&)>;

/// It stops once the residual's norm is at most `atol`, or `rtol` times that of `b`.
struct CgOptions {
  std::optional<DNDarray> x0 = std::nullopt;
  double rtol = 1e-5;
  double atol = 0;
  std::optional<Index> max_iterations = std::nullopt;  ///< By default ten times the size.
  LinearOperator preconditioner = nullptr;             ///< Approximates the inverse.
};

struct CgResult {
  DNDarray x;  ///< Cut like `b`.
  bool converged = false;
  Index iterations = 0;
  double residual = 0;  ///< The norm of `b - a x`, computed afresh.
};

/// Conjugate gradients, for a Hermitian positive definite matrix. Not converging is a warning.
CgResult cg(const DNDarray& a, const DNDarray& b, const CgOptions& options = {});
CgResult cg(const LinearOperator& a, const DNDarray& b, const CgOptions& options = {});

struct LanczosOptions {
  std::optional<DNDarray> v0 = std::nullopt;  ///< By default random. An operator needs it.
  std::optional<std::uint64_t> seed = std::nullopt;
};

struct LanczosResult {
  DNDarray V;  ///< Orthonormal columns. The rows are cut like `v0`, or else like the matrix.
  DNDarray T;  ///< The real tridiagonal `adjoint(V) a V`, replicated.
};

/// For a Hermitian matrix. Where the Krylov space ends early, it goes on from a random vector.
LanczosResult lanczos(const DNDarray& a, Index steps, const LanczosOptions& options = {});
LanczosResult lanczos(const LinearOperator& a, Index steps, const LanczosOptions& options);

}  // namespace hearth::linalg
