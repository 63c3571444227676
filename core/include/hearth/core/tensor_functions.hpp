#pragma once

// Functions of local tensors. None communicates; array_functions.hpp has those of DNDarrays.

#include <hearth/core/elementwise.hpp>
#include <hearth/core/reduction_options.hpp>

namespace hearth {

// A reduction over all axes has shape (). The mean and variance of integers are float32. `min`,
// `max` and their positions pass NaN on, and refuse an empty range.
Tensor sum(const Tensor& x, const Axes& axes = {}, const SumOptions& options = {});
Tensor prod(const Tensor& x, const Axes& axes = {}, const SumOptions& options = {});
Tensor mean(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
Tensor var(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});
Tensor stddev(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});
Tensor min(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
Tensor max(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
Tensor all(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
Tensor any(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

/// The first position of the extreme, as int64. Without an axis it counts in row order.
Tensor argmin(const Tensor& x, std::optional<int> axis = {}, const ReduceOptions& options = {});
Tensor argmax(const Tensor& x, std::optional<int> axis = {}, const ReduceOptions& options = {});

/// Whether the shapes and all elements are the same. `equal` is the elementwise test.
bool array_equal(const Tensor& a, const Tensor& b);
/// Whether all elements, after broadcasting, are close.
bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});

/// The matrix product, exact for integers, with NumPy's rules for vectors and stacks.
Tensor matmul(const Tensor& a, const Tensor& b);

/// The entries of `axis` at the given positions, which have one axis and may be negative.
Tensor take(const Tensor& x, const Tensor& indices, int axis = 0);

Tensor concat(const std::vector<Tensor>& parts, int axis = 0);
Tensor stack(const std::vector<Tensor>& parts, int axis = 0);

}  // namespace hearth
