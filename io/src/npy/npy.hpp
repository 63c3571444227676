#pragma once

#include "files/load.hpp"

namespace hearth::detail::npy {

std::unique_ptr<StoredArray> open(const std::string& path);

/// Collective.
void save(const FileTask& task, const DNDarray& array);

}  // namespace hearth::detail::npy
