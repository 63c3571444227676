#pragma once

// Functions that find elements, or pick them by position. `x[mask]` and `x[indices]` are
// DNDarray's.

#include <hearth/core/dndarray.hpp>
#include <hearth/core/reduction_options.hpp>

namespace hearth {

/// For each axis, the int64 indices of the elements that are not 0, in row order. If `x` is split
/// they have the default cut, and the call is collective.
std::vector<DNDarray> nonzero(const DNDarray& x);
std::vector<Tensor> nonzero(const Tensor& x);

/// A reduction, split like any other, to int64.
DNDarray count_nonzero(const DNDarray& x, const Axes& axes = {}, const ReduceOptions& options = {});
Tensor count_nonzero(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

/// From each line along `axis`, the elements that the same line of `indices` names. Both have the
/// same number of axes, and broadcast along the others. If `x` is split along one of those, the
/// result keeps that cut; otherwise it is cut as by any index array. Collective if either is split.
DNDarray take_along_axis(const DNDarray& x, const DNDarray& indices, int axis = -1);

}  // namespace hearth
