#pragma once

// Linear maps along one axis, which add runs of the input to runs of the result.

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

struct Run {
  Index first, count, step = 1;
};

/// The runs are equally long, or one has a single entry, which is repeated or takes their sum.
struct Link {
  Run from, to;
  double weight = 1;
};
using Links = std::vector<Link>;

/// A view that autograd does not follow.
Tensor view_of(const Tensor& x, int axis, Run run);

/// From entry `place * stride + offset` of `input` entries to each of `output` places for which
/// there is one. The count is 0 or less if there are none.
Link tap_link(Index input, Index output, Index stride, Index offset);

/// A result with `length` entries along `axis`, laid out as `x` is. The backward pass follows the
/// same links the other way. Integers and bools are copied, so their links must not meet.
Tensor resample(const char* op, const Tensor& x, int axis, Index length, Links links);

/// The entries that adaptive pooling takes for one of `output` places.
Run adaptive_window(Index input, Index output, Index place);
Tensor average_adaptively(const char* op, const Tensor& x, int axis, Index output);

}  // namespace hearth::detail
