#pragma once

#include <hearth/core/dtype.hpp>
#include <optional>

namespace hearth {

struct ReduceOptions {
  bool keepdims = false;
};

struct SumOptions {
  bool keepdims = false;
  /// By default int64 for bool and signed integers, uint64 for unsigned ones, otherwise the
  /// input's.
  std::optional<DType> dtype = std::nullopt;
};

struct VarianceOptions {
  bool keepdims = false;
  double correction = 0;  ///< The divisor is the count less this: NumPy's `ddof`.
};

/// Close means |a - b| <= atol + rtol * |b|.
struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

}  // namespace hearth
