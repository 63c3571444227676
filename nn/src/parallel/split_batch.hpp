#pragma once

#include <hearth/core/dndarray.hpp>
#include <hearth/nn/module.hpp>

namespace hearth::detail {

/// The module's output for this rank's shard of the split `x`. The parameters are replicated
/// operands beside it, so a backward pass gives every rank the sum of the ranks' gradients.
Tensor call_on_shard(nn::Module& module, const DNDarray& x);

}  // namespace hearth::detail
