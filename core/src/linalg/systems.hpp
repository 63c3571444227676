#pragma once

#include "linalg/panels.hpp"

namespace hearth::detail {

/// A copy of `factorable` matrices, that can be factored in place and solved with: in panels if it
/// is one matrix that several ranks share, and otherwise where each lies. All calls are collective.
class Systems {
 public:
  Systems(const char* op, const DNDarray& a);

  /// Replaces each matrix by its L and U.
  void factor();

  DNDarray matrices() const;
  DNDarray diagonal() const;
  // After `factor`.
  DNDarray permutation() const;
  /// Whether the permutation is odd.
  DNDarray flips_sign() const;

  /// `b` has the stack and the dtype of the matrices. The result may be cut in any way.
  DNDarray solve(const DNDarray& b) const;
  /// The same for one triangle, of matrices that are not factored.
  DNDarray solve(const DNDarray& b, Triangle triangle) const;

 private:
  /// `is_shared` says that all ranks have the same columns.
  using Solver = FunctionRef<void(const Tensor& columns, bool is_shared)>;

  DNDarray solve_by(const DNDarray& b, Solver solver) const;
  void substitute(Triangle triangle, const Tensor& columns, bool is_shared) const;
  /// The array for values that go with `pivots_`.
  DNDarray spread(const Tensor& values) const;

  DNDarray like_;
  std::optional<Panels> panels_;
  std::optional<Stack> stack_;
  Tensor local_;
  Tensor pivots_;
};

}  // namespace hearth::detail
