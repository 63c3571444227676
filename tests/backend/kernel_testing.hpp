#pragma once

#include <algorithm>
#include <cmath>

#include "backend/backend.hpp"
#include "support/testing.hpp"

namespace hearth::test {

inline detail::Backend& current_backend() { return detail::backend_for(sanitize_device()); }

inline Tensor tensor_of(const Values& values, DType dtype) {
  return Tensor::from_vector(values, std::nullopt, {.dtype = dtype});
}

/// A floating output that shows any element a kernel leaves unwritten.
inline Tensor poisoned(Index size, DType dtype) {
  return tensor_of(Values(size, std::nan("")), dtype);
}

/// For sums of `terms` products of numbers in [-1, 1]. Added one by one, they make that many random
/// errors, each relative to a partial sum of the square root's size. TF32 would be far outside.
inline double tolerance_for(DType dtype, Index terms = 1) {
  const auto count = static_cast<double>(terms);
  const double epsilon = dtype == float32 || dtype == complex64 ? 0x1p-23 : 0x1p-51;
  return epsilon * std::max(8 * std::sqrt(count), count / 4);
}

}  // namespace hearth::test
