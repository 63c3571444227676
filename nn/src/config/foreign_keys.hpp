#pragma once

// For each block, the keys of DeepSpeed's that Hearth does not act on.

#include "config/block.hpp"

namespace hearth::detail::foreign_keys {

ForeignKeys top_level();
ForeignKeys data_types();
ForeignKeys fp16();
ForeignKeys bf16();
ForeignKeys zero_optimization();
ForeignKeys offload();
ForeignKeys optimizer();
ForeignKeys optimizer_params();
ForeignKeys scheduler_params();

}  // namespace hearth::detail::foreign_keys
