#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

/// All that least squares needs to know of x and y, in float64 on the host.
struct NormalEquations {
  std::vector<double> gram;          ///< x'x, in row order.
  std::vector<double> correlations;  ///< x'y.
  double target_squares = 0;         ///< y'y.
  /// What was subtracted from each feature, and last from the targets.
  std::vector<double> means;
};

/// Reads `rows`, from `as_rows`, once. `targets` stand for this rank's rows. With `centres` the
/// products are those of the distances from the means. Refuses values that are not finite.
/// Collective if `rows` is split, and all ranks then get the same bits.
NormalEquations normal_equations(const char* op, const DNDarray& rows, const Tensor& targets,
                                 bool centres);

}  // namespace hearth::detail
