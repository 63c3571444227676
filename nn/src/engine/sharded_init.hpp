#pragma once

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// Under a ShardedInit, cuts a new parameter over its ranks, and is collective.
void shard_if_asked(const std::string& name, const Tensor& parameter);

}  // namespace hearth::detail
