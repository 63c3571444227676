#pragma once

#include <hearth/ml/neighbors.hpp>

#include "distances/local.hpp"

namespace hearth::detail {

/// The `count` nearest of `samples` for each of `queries`, and cut like those. Both are dense rows
/// of one dtype. Split samples stay where they are, and the queries visit them in panels.
ml::Neighbors nearest_neighbors(const DNDarray& samples, const DNDarray& queries, Index count,
                                Norm norm);

}  // namespace hearth::detail
