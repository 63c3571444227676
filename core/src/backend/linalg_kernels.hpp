#pragma once

// Dense factorizations, in LAPACK's terms. Dtypes are float32, float64 and the complex ones. No
// extent is 0, and all arrays are in the device's memory.

#include <hearth/core/dtype.hpp>
#include <hearth/core/shape.hpp>
#include <limits>

#include "base/check.hpp"

namespace hearth::detail {

/// Equally shaped matrices with contiguous columns.
struct Matrices {
  void* data;
  DType dtype;
  Index count, rows, columns;
  Index leading;  ///< From one column to the next.
  Index stride;   ///< From one matrix to the next.

  void* at(Index matrix) const {
    return static_cast<char*>(data) + matrix * stride * itemsize(dtype);
  }
  Index diagonal() const { return rows < columns ? rows : columns; }
};

/// An extent as the libraries take it.
inline int library_size(Index size) {
  if (size > std::numeric_limits<int>::max()) {
    fail<ValueError>("linalg: an extent of {} on one rank is more than LAPACK can take", size);
  }
  return static_cast<int>(size);
}

struct Triangle {
  bool upper = false;
  bool unit_diagonal = false;
};

/// Of square matrices, of which `a` is destroyed. `u` and `right` are like `a`, or both null.
struct SvdCall {
  Matrices a;
  void* values;
  void* u;
  void* right;
  int* status;
  bool is_retry;  ///< Asks for the slower method that converges most surely.
};

/// How a back end leaves the right singular vectors.
enum class RightVectors : std::uint8_t { v, adjoint_of_v };

/// A status is one number for each matrix, 0 unless it failed. Pivots and `tau` have an entry for
/// each of its diagonal. Pivots count from 1.
class LinalgKernels {
 public:
  virtual ~LinalgKernels() = default;

  /// With row pivoting. A singular matrix leaves a 0 on the diagonal.
  virtual void lu(const Matrices& a, int* pivots) = 0;
  /// Swaps each row from `first` to before `end` with its pivot, in turn. Takes int64 too.
  /// Each matrix has `end` pivots.
  virtual void swap_rows(const Matrices& a, const int* pivots, Index first, Index end) = 0;
  /// In the lower triangle.
  virtual void cholesky(const Matrices& a, int* status) = 0;
  /// b = inv(t) b.
  virtual void divide_left(const Matrices& t, Triangle triangle, const Matrices& b) = 0;
  /// b = b inv(adjoint(t)), for one lower `t`.
  virtual void divide_by_adjoint(const Matrices& t, const Matrices& b) = 0;
  /// c -= a b, or c -= a adjoint(b), for one matrix.
  virtual void subtract_product(const Matrices& c, const Matrices& a, const Matrices& b,
                                bool adjoint) = 0;

  /// out = a transposed(a), for one real matrix. False where a plain product is as fast.
  virtual bool gram(const Matrices& /*a*/, void* /*out*/) { return false; }

  /// QR, with Q left as reflections below the diagonal.
  virtual void householder(const Matrices& a, void* tau) = 0;
  /// c = Q c, or adjoint(Q) c. `packed` has no more columns than rows.
  virtual void reflect(const Matrices& packed, const void* tau, const Matrices& c,
                       bool adjoint) = 0;

  /// Whether its SVD of this side needs 64-bit floats to be as accurate as 32-bit ones allow.
  virtual bool widens_svd(Index /*side*/) const { return false; }
  /// Values descend.
  virtual RightVectors svd(const SvdCall& call) = 0;
  /// From the lower triangle. Values ascend, and the vectors replace `a`.
  virtual void eigh(const Matrices& a, void* values, bool with_vectors, int* status) = 0;
};

}  // namespace hearth::detail
