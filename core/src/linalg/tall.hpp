#pragma once

// Factorizations of a finite matrix with no more columns than rows, that is split along its rows.
// Only squares of its width travel. All are collective.

#include "linalg/operands.hpp"

namespace hearth::detail {

/// `x` split along its rows. A replicated one becomes an array of this rank alone.
DNDarray by_rows(const DNDarray& x);
/// The array of which `local` goes with this rank's part of `rows`, which is `by_rows(x)`.
DNDarray with_rows_of(const Tensor& local, const DNDarray& rows, const DNDarray& x);

/// Whether it is so much taller than wide that it pays to reduce it to a square first.
inline bool is_skinny(const DNDarray& x) { return x.shape(0) >= 4 * x.shape(1); }

class TallQr {
 public:
  explicit TallQr(const DNDarray& rows);

  /// Square, with no negative entry on its diagonal. The same on all ranks.
  const Tensor& r() const { return r_; }
  /// This rank's rows of Q times `small`, which is the same on all ranks.
  Tensor q_times(const Tensor& small) const;

 private:
  bool factor_by_gram_matrices(const Tensor& local);
  void factor_by_reflections(const Tensor& local);
  /// The rows of the R that stands for `span` ranks from `rank` on.
  Index rows_of_r(int rank, int span) const;

  Communicator comm_;
  Partition cut_;
  Tensor r_;
  // Q is either `basis_` times `correction_`, or this rank's path up a tree of reflections.
  Tensor basis_, correction_;
  std::vector<dense::Qr> path_;
};

/// `u` has this rank's rows. The rest is the same on all ranks.
dense::Svd tall_svd(const DNDarray& rows, bool with_vectors);

/// The thin SVD of a matrix of any shape on this rank alone.
dense::Svd local_svd(const Tensor& x, bool with_vectors);

}  // namespace hearth::detail
