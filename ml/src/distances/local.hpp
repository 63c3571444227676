#pragma once

// The back ends' distance kernels, for matrices of one rank with the same dtype and device.

#include <hearth/ml/distances.hpp>

#include "backend/distance_kernels.hpp"

namespace hearth::detail {

/// That of `rbf` is what its exponent is made from.
Norm norm_of(ml::Metric metric);

/// `x` as `as_rows` gives it, in `dtype` and with a contiguous shard.
DNDarray dense_rows(const DNDarray& x, DType dtype);
/// The same in its own working dtype.
DNDarray dense_rows(const DNDarray& x);
/// The working dtype that holds those of both.
DType common_working_dtype(const DNDarray& x, const DNDarray& y);

/// Writes the distance of row i of `x` from row j of `y` to `out[i, j]`, which has any strides.
void pairwise_into(const Tensor& out, const Tensor& x, const Tensor& y, Norm norm);
Tensor pairwise(const Tensor& x, const Tensor& y, Norm norm);

struct Assignment {
  Tensor labels;  ///< int32.
  Tensor distances;
  /// float64, with a row for each center as `totals_width` describes it.
  Tensor totals;
};

/// The nearest center of each row. There are totals only if `previous_labels` is defined.
Assignment assign_to_centers(const Tensor& x, const Tensor& centers, Norm norm,
                             const Tensor& previous_labels = {});

/// Refuses distances that have overflowed, going by their sum or their largest.
void check_no_overflow(const char* op, double distance, DType dtype);

}  // namespace hearth::detail
