#pragma once

// A serial array of doubles and plain loops over it: the reference for the distributed operations.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/creation.hpp>

#include "support/testing.hpp"

namespace hearth::test {

using Split = std::optional<int>;

inline constexpr Slice backwards{.step = -1};

struct Serial {
  Shape shape;
  Values values;
};

Index size_of(const Shape& shape);
/// 0, 1, 2 ... in row order.
Serial counting(const Shape& shape);
/// Integers from 0 to 4, so with many ties, and exact in every dtype but bool.
Serial digits(const Shape& shape, unsigned seed);
/// Uniform in [-1, 1).
Serial noise(const Shape& shape, unsigned seed);

/// The flat positions that a key without an ellipsis selects, as values.
Serial selected_positions(const Shape& shape, const Indexers& key);
Serial sliced(const Serial& x, const Indexers& key);
Serial permuted(const Serial& x, const Shape& axes);
Serial taken(const Serial& x, const std::vector<Index>& indices, int axis);
Serial combined(const Serial& a, const Serial& b, const std::function<double(double, double)>& op);
/// `op` gets the elements of each result in row order.
Serial reduced(const Serial& x, const Axes& axes, bool keepdims,
               const std::function<double(const Values&)>& op);

// Folds for `reduced`. The extremes take at least one value, and no NaN.
double total(const Values& values);
double mean_of(const Values& values);
double least_of(const Values& values);
double most_of(const Values& values);
/// The position of the first minimum.
double first_min(const Values& values);
double first_max(const Values& values);

/// None, and each axis.
std::vector<Split> every_split(int ndim);
inline std::vector<Split> splits_of(const Shape& shape) { return every_split(shape.size()); }

/// `x` spread over the world: evenly for `skew` 0, and otherwise in a seeded uneven cut that often
/// leaves ranks empty.
DNDarray spread(const Serial& x, Split split, DType dtype = float64, unsigned skew = 0);

/// Calls `check` with `x` on every split, cut evenly and unevenly.
void for_each_layout(const Serial& x, const std::function<void(const DNDarray&)>& check,
                     DType dtype = float64);

/// Compares the global shape, and this rank's shard with its part of `expected`. Not collective.
testing::AssertionResult holds(const DNDarray& actual, const Serial& expected,
                               double tolerance = 0);

}  // namespace hearth::test
