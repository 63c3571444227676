#pragma once

// First centers, which are rows of the samples. They depend on the random stream alone, and not on
// the rank count or the cut. Collective.

#include "distances/local.hpp"

namespace hearth::detail {

Tensor random_centers(const DNDarray& rows, Index count);

/// Greedy k-means++ (Arthur and Vassilvitskii, 2007), with chances in proportion to `norm`.
Tensor spread_out_centers(const char* op, const DNDarray& rows, Index count, Norm norm);

}  // namespace hearth::detail
