#pragma once

// Each reads and finishes one block of the top level.

#include "config/block.hpp"

namespace hearth::detail {

std::optional<optim::OptimizerOptions> read_optimizer(ConfigBlock& top);
std::optional<nn::SchedulerOptions> read_scheduler(ConfigBlock& top);
nn::ZeroConfig read_zero(ConfigBlock& top);

}  // namespace hearth::detail
