#pragma once

// The array API standard's linalg extension, and more in linalg_iterative.hpp. An operand is a
// matrix, or a stack of them along its leading axes.
//
// Factorizations compute in float32, float64 or the complex dtypes: integers become float64, and
// 16-bit floats float32. They refuse NaN and infinity, and autograd does not follow them. They are
// collective if an operand is split.
//
// The results for a split stack are split along the stack. One that is split within its matrices is
// first cut along the longest axis of the stack. What follows on cuts is about a lone matrix.

#include <hearth/core/manipulation.hpp>
#include <hearth/core/products.hpp>
#include <string>

namespace hearth::linalg {

/// A matrix that is singular or not positive definite, or on which a method does not converge.
class LinAlgError : public ValueError {
 public:
  using ValueError::ValueError;
};

using hearth::matmul;
using hearth::matrix_transpose;
using hearth::outer;
using hearth::tensordot;
using hearth::vecdot;

enum class QrMode : std::uint8_t { reduced, complete, r };

struct QrOptions {
  QrMode mode = QrMode::reduced;
};

struct QrResult {
  DNDarray Q;  ///< Left out by the mode `r`.
  DNDarray R;
};

/// R has no negative entry on its diagonal. Both are split like `x`, but where that is by rows, R
/// is replicated if it has at most 2^20 elements, or no more than a rank's share of `x`.
QrResult qr(const DNDarray& x, const QrOptions& options = {});

struct SvdOptions {
  bool full_matrices = true;
};

struct SvdResult {
  DNDarray U;
  DNDarray S;
  DNDarray Vh;
};

/// The factor with the long side is split along it, and the others are replicated. Every rank works
/// on a square of the short side, and a size for which that cannot fit is refused.
SvdResult svd(const DNDarray& x, const SvdOptions& options = {});
DNDarray svdvals(const DNDarray& x);

struct RankOptions {
  /// Singular values up to this times the largest count as 0. One number, or one for each matrix.
  /// By default the long side times the dtype's epsilon, and for `lstsq` at most the short side
  /// plus four times the root of the long one, times epsilon.
  std::variant<std::monostate, double, DNDarray> rtol = {};
};

// These rest on `svd`.
DNDarray matrix_rank(const DNDarray& x, const RankOptions& options = {});
/// Split along the side that is split in `x`.
DNDarray pinv(const DNDarray& x, const RankOptions& options = {});

struct LstsqResult {
  DNDarray solution;   ///< Of least norm. Replicated if `a` is tall, and otherwise split like its
                       ///< columns.
  DNDarray residuals;  ///< The sum of squares for each column of `b`.
  DNDarray rank;
  DNDarray singular_values;
};

/// Minimises the norm of `a x - b`, where `b` is a vector or has a column for each problem.
LstsqResult lstsq(const DNDarray& a, const DNDarray& b, const RankOptions& options = {});

struct EighResult {
  DNDarray eigenvalues;   ///< Ascending, and replicated.
  DNDarray eigenvectors;  ///< In the columns, cut like `x`.
};

/// Reads the lower triangle. Works on a gathered copy, and refuses a size that cannot fit.
EighResult eigh(const DNDarray& x);
DNDarray eigvalsh(const DNDarray& x);

struct CholeskyOptions {
  bool upper = false;
};

/// Reads the triangle that it returns. The result is cut like `x`.
DNDarray cholesky(const DNDarray& x, const CholeskyOptions& options = {});

struct LuResult {
  DNDarray permutation;  ///< Replicated int64 positions: `x[permutation]` is `L U`.
  DNDarray L;
  DNDarray U;
};

/// With row pivoting, for any shape. The factors are split like `x`. A singular one is no error.
LuResult lu(const DNDarray& x);

struct SolveOptions {
  /// Refuses a matrix that is singular to working precision. Without it, only an exact zero pivot.
  bool check_condition = true;
};

/// `b` is a vector, or matrices whose stack broadcasts with that of `a`. The result is cut like it.
DNDarray solve(const DNDarray& a, const DNDarray& b, const SolveOptions& options = {});
/// Cut like `x`.
DNDarray inv(const DNDarray& x, const SolveOptions& options = {});

struct TriangularOptions {
  bool upper = true;
  bool unit_diagonal = false;
};

/// `solve` for one triangle of `a`. Only a 0 on its diagonal counts as singular.
DNDarray solve_triangular(const DNDarray& a, const DNDarray& b,
                          const TriangularOptions& options = {});

struct SlogdetResult {
  DNDarray sign;
  DNDarray logabsdet;
};

DNDarray det(const DNDarray& x);
SlogdetResult slogdet(const DNDarray& x);

// The rest are expressions of array functions, and have their cuts and gradients.

/// A negative power needs `inv`.
DNDarray matrix_power(const DNDarray& x, Index power);
/// Along an axis of length 3.
DNDarray cross(const DNDarray& a, const DNDarray& b, int axis = -1);
/// Of the last two axes.
DNDarray diagonal(const DNDarray& x, Index offset = 0);

struct TraceOptions {
  Index offset = 0;
  std::optional<DType> dtype = std::nullopt;  ///< As for `sum`.
};

DNDarray trace(const DNDarray& x, const TraceOptions& options = {});

struct VectorNormOptions {
  bool keepdims = false;
  double ord = 2;  ///< Any number. 0 counts the elements that are not 0.
};

/// From order 1 on, it overflows only if the result does.
DNDarray vector_norm(const DNDarray& x, const Axes& axes = {},
                     const VectorNormOptions& options = {});

struct MatrixNormOptions {
  bool keepdims = false;
  /// "fro", "nuc", or 1, 2 or infinity with either sign. "nuc" and 2 need `svdvals`.
  std::variant<std::string, double> ord = "fro";
};

DNDarray matrix_norm(const DNDarray& x, const MatrixNormOptions& options = {});

}  // namespace hearth::linalg
