#pragma once

#include <hearth/nn/engine.hpp>

namespace hearth::detail {

// What an Engine cannot take, beyond what its configuration shows alone. None is collective.

void check_model(const std::vector<NamedTensor>& parameters, const Communicator& comm);

/// `is_supplied` if it is the user's, and not made from the configuration.
void check_optimizer(const optim::Optimizer& optimizer, bool is_supplied,
                     const nn::EngineConfig& config, const std::vector<NamedTensor>& parameters);

}  // namespace hearth::detail
