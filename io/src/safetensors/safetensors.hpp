#pragma once

#include "files/entries.hpp"

namespace hearth::detail::safetensors {

std::unique_ptr<Container> open_container(const std::string& path);

/// Collective.
void save(const FileTask& task, std::vector<NamedArray> arrays);

}  // namespace hearth::detail::safetensors
