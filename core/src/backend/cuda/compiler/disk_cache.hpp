#pragma once

#include <cstdint>
#include <string>

#include "base/function_ref.hpp"

namespace hearth::detail::cuda {

/// FNV-1a, which unlike std::hash is the same in every build.
std::uint64_t checksum(std::string_view bytes, std::uint64_t hash = 0xcbf29ce484222325U);

/// What `folder` holds for `key`, or else the result of `make`, which it then holds. The folder may
/// be empty, unwritable or damaged. `name` starts the file's name.
std::string cached_on_disk(const std::string& folder, const std::string& name,
                           const std::string& key, FunctionRef<std::string()> make);

/// HEARTH_KERNEL_CACHE, or hearth/kernels in the user's cache folder.
std::string kernel_cache_folder();

}  // namespace hearth::detail::cuda
