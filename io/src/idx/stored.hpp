#pragma once

#include "files/stored_array.hpp"

namespace hearth::detail {

/// The file may be gzipped. It is read forwards only, so `read` is called once.
std::unique_ptr<StoredArray> open_idx(const std::string& path);

/// Looks through gzip.
bool starts_as_idx(const std::string& path);

}  // namespace hearth::detail
