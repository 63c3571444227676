#pragma once

// How operands get to the ranks that factor them, and how results get their cuts.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/creation.hpp>
#include <hearth/core/linalg.hpp>

#include "array/finite.hpp"
#include "array/layout.hpp"
#include "linalg/dense.hpp"

namespace hearth::detail {

/// Tests lower these, so that small matrices take every path.
struct LinalgTuning {
  Index widest_panel = 256;
  Index small_elements = Index{1} << 20;
};
LinalgTuning& linalg_tuning();

void check_matrices(const char* op, const DNDarray& x);
void check_square(const char* op, const DNDarray& x);
/// Refuses a stack.
void check_lone_matrix(const char* op, const DNDarray& x);
/// Refuses operands on different ranks or devices, and returns their working dtype.
DType common_dtype(const char* op, const DNDarray& a, const DNDarray& b);

/// `x` detached, in `dtype` or its working dtype, and checked to be finite. It may alias `x`.
DNDarray factorable(const char* op, const DNDarray& x, std::optional<DType> dtype = std::nullopt,
                    const char* what = "the matrix");

/// Whether it is one matrix that several ranks share.
inline bool is_spread(const DNDarray& x) {
  return x.ndim() == 2 && x.split() && x.comm().size() > 1;
}

/// Refuses to give every rank that takes part `copies` matrices of this shape, if they cannot fit.
void check_room_for(const char* op, const DNDarray& x, Index rows, Index columns, Index copies);

/// Matrices that each lie on one rank, or on all.
class Stack {
 public:
  /// Gathers a lone matrix.
  Stack(const char* op, const DNDarray& x);

  /// This rank's, with one leading axis.
  const Tensor& local() const { return local_; }
  /// The same of another array whose stack has the same shape.
  Tensor beside(const DNDarray& other) const;
  /// The array of which axis 0 of `results` stands for this rank's matrices.
  DNDarray joined(const Tensor& results) const;

 private:
  Partition partition_of(const Shape& shape) const;

  DNDarray array_;
  Tensor local_;
};

/// The partition of `shape` along `axis`, with the counts of `x` if that is split along `own_axis`
/// and has the same extent there.
Partition cut_along(const Shape& shape, int axis, const DNDarray& x, int own_axis);

/// `result` with the split of a lone matrix `x`. The results for a stack stay as they are.
DNDarray split_like(const DNDarray& result, const DNDarray& x);

DNDarray adjoint(const DNDarray& x);

/// Throws a LinAlgError on all ranks if a matrix has `failed`. `what` completes "the matrix ...".
void refuse_failed(const char* op, const DNDarray& failed, const char* what);

/// Rank 0's values. Ranks that repeat a small factorization may not get the same bits.
Tensor agreed(const Communicator& comm, const Tensor& own);

/// The result of `compute`, run without autograd and autocast.
template <class Compute>
auto plainly(const Compute& compute) {
  const PlainArithmetic scope;
  return compute();
}

}  // namespace hearth::detail
