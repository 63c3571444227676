#pragma once

// Each reads and finishes one block of the top level.

#include "config/block.hpp"

namespace hearth::detail {

std::optional<optim::OptimizerOptions> read_optimizer(Block& top);
std::optional<nn::SchedulerOptions> read_scheduler(Block& top);
nn::ZeroConfig read_zero(Block& top);

}  // namespace hearth::detail
