#pragma once

// Functions of distributed arrays. Values and dtypes are those of tensor_functions.hpp.

#include <hearth/core/dndarray.hpp>
#include <hearth/core/reduction_options.hpp>

namespace hearth {

// A reduction over the split axis is collective, and its result is replicated. Any other keeps the
// cut and sends nothing. A reduction over all axes has shape ().
DNDarray sum(const DNDarray& x, const Axes& axes = {}, const SumOptions& options = {});
DNDarray prod(const DNDarray& x, const Axes& axes = {}, const SumOptions& options = {});
DNDarray mean(const DNDarray& x, const Axes& axes = {}, const ReduceOptions& options = {});
DNDarray var(const DNDarray& x, const Axes& axes = {}, const VarianceOptions& options = {});
DNDarray stddev(const DNDarray& x, const Axes& axes = {}, const VarianceOptions& options = {});
DNDarray min(const DNDarray& x, const Axes& axes = {}, const ReduceOptions& options = {});
DNDarray max(const DNDarray& x, const Axes& axes = {}, const ReduceOptions& options = {});
DNDarray all(const DNDarray& x, const Axes& axes = {}, const ReduceOptions& options = {});
DNDarray any(const DNDarray& x, const Axes& axes = {}, const ReduceOptions& options = {});

/// The first global position of the extreme, or of a NaN. Without an axis it counts in row order.
DNDarray argmin(const DNDarray& x, std::optional<int> axis = {}, const ReduceOptions& options = {});
DNDarray argmax(const DNDarray& x, std::optional<int> axis = {}, const ReduceOptions& options = {});

// The same answer on every rank. Collective if either is split.
bool array_equal(const DNDarray& a, const DNDarray& b);
bool allclose(const DNDarray& a, const DNDarray& b, const CloseOptions& options = {});

// The same as the members of these names.
DNDarray reshape(const DNDarray& x, const Shape& shape,
                 std::optional<int> new_split = std::nullopt);
DNDarray resplit(const DNDarray& x, std::optional<int> axis = std::nullopt);
DNDarray balance(const DNDarray& x);

/// A copy of the entries of `axis` at the given global positions, which may repeat or be negative.
/// If `x` is split along another axis, the result keeps that cut and the indices are gathered.
/// Otherwise it is cut along `axis` like split indices; with replicated ones it has the split of
/// `x` and the default cut. Collective if either is split.
DNDarray take(const DNDarray& x, const DNDarray& indices, int axis = 0);
DNDarray take(const DNDarray& x, const std::vector<Index>& indices, int axis = 0);

}  // namespace hearth
