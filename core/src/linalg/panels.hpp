#pragma once

// A matrix whose columns are dealt to the ranks in panels, in turn. A factorization works from left
// to right, so this keeps all ranks busy until its end.

#include <algorithm>

#include "base/function_ref.hpp"
#include "base/shapes.hpp"
#include "linalg/operands.hpp"

namespace hearth::detail {

class Panels {
 public:
  /// A copy of a split matrix. Collective.
  explicit Panels(const DNDarray& x);
  /// The first columns of the identity, with the rows of `like` and dealt as its columns are.
  static Panels identity(Index columns, const Panels& like);

  /// The first `rows` rows, with the default cut of the columns. Collective.
  DNDarray to_array(Index rows) const;
  /// Replicated. Collective.
  Tensor diagonal() const;

  const Communicator& comm() const { return comm_; }
  Index rows() const { return local_.shape(0); }
  Index width() const { return width_; }
  Index count() const { return ceil_div(columns_, width_); }
  Index diagonal_length() const { return std::min(rows(), columns_); }
  /// How many panels meet the diagonal.
  Index steps() const { return ceil_div(diagonal_length(), width_); }

  int owner(Index panel) const { return static_cast<int>(panel % comm_.size()); }
  bool owns(Index panel) const { return owner(panel) == comm_.rank(); }
  Index first(Index panel) const { return panel * width_; }
  Index extent(Index panel) const { return std::min(width_, columns_ - first(panel)); }
  /// The entries of `values`, which has one for each of the diagonal, that belong to a panel.
  Tensor part_of(const Tensor& values, Index panel) const {
    return values.narrow(0, first(panel), std::min(width_, diagonal_length() - first(panel)));
  }

  /// This rank's columns of the panels from `begin` to before `end`, with all their rows.
  Tensor own(Index begin, Index end) const;
  Tensor own(Index panel) const { return own(panel, panel + 1); }

  /// Starts to bring all ranks a panel's rows: those from its diagonal block down, or with `upper`
  /// those down to the end of that block.
  Pending<Tensor> share(Index panel, bool upper = false) const;

  /// Factors in place. For each step, its owner calls `factor(step)`, and all ranks then call
  /// `update(step, its shared rows, begin, end)` on runs of the later panels. The next panel is
  /// factored and sent while the others are updated. `values`, if defined, go with their panels.
  void sweep(FunctionRef<void(Index)> factor,
             FunctionRef<void(Index, const Tensor&, Index, Index)> update,
             const Tensor& values = {}) const;

  /// Calls `use(step, its shared rows)` on all ranks, while the next panel travels.
  void visit(bool backwards, bool upper, FunctionRef<void(Index, const Tensor&)> use) const;

 private:
  Panels(Communicator comm, Index columns, Index width);

  /// How many columns `rank` has in the panels before this one.
  Index held_before(Index panel, int rank) const;
  /// The global positions of this rank's columns.
  Tensor own_columns(Device device) const;
  Partition dealt_cut(const Shape& shape) const;

  Communicator comm_;
  Index columns_;
  Index width_;
  Tensor local_;
};

/// The rows of `x` from `first` on.
inline Tensor rows_from(const Tensor& x, Index first) { return x[Slice{first}]; }

}  // namespace hearth::detail
