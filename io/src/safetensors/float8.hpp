#pragma once

#include "files/stored_array.hpp"

namespace hearth::detail::safetensors {

inline bool is_float8(const std::string& type) { return type == "F8_E4M3" || type == "F8_E5M2"; }

/// Reads `bytes` as 8-bit floats of that type, and gives them as float16.
std::unique_ptr<StoredArray> widen_float8(std::unique_ptr<StoredArray> bytes,
                                          const std::string& type);

}  // namespace hearth::detail::safetensors
