#pragma once

// Distances between all rows of two real matrices. They are summed from differences, so they are
// accurate for near points and far from the origin. Autograd follows none of them.

#include <hearth/core/dndarray.hpp>

namespace hearth::ml {

/// `rbf` is the similarity exp(-|x - y|^2 / (2 sigma^2)).
enum class Metric : std::uint8_t { euclidean, sqeuclidean, manhattan, rbf };

struct DistanceOptions {
  Metric metric = Metric::euclidean;
  double sigma = 1;  ///< For `rbf`.
};

struct RbfOptions {
  double sigma = 1;
};

/// Entry (i, j) is the distance of row i of `x` from row j of `y`. If `x` is split, the result is
/// split along axis 0; if only `y` is, along axis 1. It is float64 if an operand is float64 or
/// holds integers, and otherwise float32. Collective if both are split, or either along axis 1.
DNDarray cdist(const DNDarray& x, const DNDarray& y, const DistanceOptions& options = {});
DNDarray manhattan(const DNDarray& x, const DNDarray& y);
DNDarray rbf(const DNDarray& x, const DNDarray& y, const RbfOptions& options = {});

// Of `x` from itself. The result is exactly symmetric.
DNDarray cdist(const DNDarray& x, const DistanceOptions& options = {});
DNDarray manhattan(const DNDarray& x);
DNDarray rbf(const DNDarray& x, const RbfOptions& options = {});

}  // namespace hearth::ml
