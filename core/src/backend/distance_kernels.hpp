#pragma once

// Distances between the rows of contiguous float32 or float64 matrices, none of which is empty.
// They are summed from differences, so nothing cancels, and in the order of the features, so the
// bits of one do not depend on which other rows there are.

#include <hearth/core/dtype.hpp>
#include <hearth/core/shape.hpp>

namespace hearth::detail {

enum class Norm : std::uint8_t { euclidean, squared, manhattan };

/// `x` is [rows, features] and `y` is [columns, features].
struct RowPairs {
  Norm norm;
  DType dtype;
  const void* x;
  const void* y;
  Index rows, columns, features;
};

/// The distance of x[i] from y[j] goes to out[i * row_step + j * column_step].
struct PairwiseCall {
  RowPairs pairs;
  void* out;
  Index row_step, column_step;
};

/// The totals of a cluster are the sum of its members' offsets from its center, then their number,
/// then how many of them had another label before, and then padding to whole cache lines.
constexpr Index totals_width(Index features) { return (features + 2 + 7) / 8 * 8; }

/// Finds the nearest center, a row of `y`, for each row of `x`; of equal ones the first. The values
/// are finite, and the norm is `squared` or `manhattan`.
struct NearestCall {
  RowPairs pairs;
  std::int32_t* labels;
  void* distances;
  /// If not null, zeros of shape [parts, columns, totals_width]. Each part receives the totals of
  /// some rows, added in an order that is the same in every run.
  double* totals = nullptr;
  Index parts = 0;
  const std::int32_t* previous_labels = nullptr;  ///< Needed with `totals`.
};

constexpr Index longest_shortlist = 32;

/// Merges each row of `candidates`, [rows, columns], into that of `distances`, [rows, count], which
/// ascends and keeps the least. Equal ones keep their order. Column j has the index `first + j`.
struct ShortlistCall {
  DType dtype;
  const void* candidates;
  void* distances;
  Index* indices;
  Index rows, columns, count, first;
};

class DistanceKernels {
 public:
  virtual ~DistanceKernels() = default;

  virtual void pairwise(const PairwiseCall& call) = 0;
  /// The `parts` that a NearestCall with totals must have.
  virtual Index parts_for(const RowPairs& pairs) = 0;
  virtual void nearest(const NearestCall& call) = 0;
  virtual void shortlist(const ShortlistCall& call) = 0;
};

}  // namespace hearth::detail
