#pragma once

// Factorizations on one rank. A tensor is a matrix, or a stack with one leading axis, and any
// extent may be 0.

#include <hearth/core/tensor_functions.hpp>

#include "backend/linalg_kernels.hpp"

namespace hearth::detail::dense {

inline Tensor transposed(const Tensor& x) { return x.transpose(-1, -2); }
/// A view if `x` is real.
inline Tensor adjoint(const Tensor& x) { return transposed(is_complex(x.dtype()) ? conj(x) : x); }

/// transposed(x) conj(x), of one matrix.
Tensor gram(const Tensor& x);

Tensor identity(Index size, const Tensor& like);
/// A copy of one triangle with its diagonal, and zeros elsewhere.
Tensor triangle_of(const Tensor& x, bool upper);
/// The stack's shape, and then `rest`.
Shape per_matrix(const Tensor& x, const Shape& rest);

/// The functions below that work in place need contiguous columns, which these give.
Tensor empty_columns(const Shape& shape, const Tensor& like);
Tensor column_copy(const Tensor& x);

// In place, as LinalgKernels describes them. Statuses and pivots are int32.
void lu(const Tensor& a, const Tensor& pivots);
void swap_rows(const Tensor& a, const Tensor& pivots, Index first = 0);
[[nodiscard]] Tensor cholesky(const Tensor& a);
void divide_left(const Tensor& t, Triangle triangle, const Tensor& b);
void divide_by_adjoint(const Tensor& t, const Tensor& b);
void subtract_product(const Tensor& c, const Tensor& a, const Tensor& b, bool adjoint = false);
void householder(const Tensor& a, const Tensor& tau);
void reflect(const Tensor& packed, const Tensor& tau, const Tensor& c, bool adjoint = false);

/// 1 or -1, whichever makes the real part of each entry not negative.
Tensor signs_of(const Tensor& diagonal);

/// Householder's QR, with no negative entry on the diagonal of R.
class Qr {
 public:
  explicit Qr(const Tensor& a);

  /// Square, or as wide as `a` if that is wide.
  Tensor r() const;
  /// The first columns of Q, as many as `small` has rows, times `small`.
  Tensor q_times(const Tensor& small) const;

 private:
  Tensor scale_, packed_, tau_, signs_;
};

/// `failed` is a bool for each matrix.
struct Svd {
  Tensor u, s, vh, failed;
};

/// Thin. In the square factor, the first entry of each vector that is about its largest is real and
/// positive, so that the vectors do not depend on the way to them.
Svd svd(const Tensor& a, bool with_vectors);

struct Eigh {
  Tensor values, vectors, failed;
};

/// The vectors have the same signs as those of `svd`.
Eigh eigh(const Tensor& a, bool with_vectors);

}  // namespace hearth::detail::dense
