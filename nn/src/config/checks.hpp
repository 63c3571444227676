#pragma once

#include <hearth/nn/engine_config.hpp>

namespace hearth::detail {

/// Gives the start of a message about the key at a path, such as its file and line.
using Locator = std::function<std::string(const std::string& path)>;

/// Throws a ValueError for settings that are wrong on any number of ranks.
void check_settings(const nn::EngineConfig& config, const Locator& locate);

}  // namespace hearth::detail
