#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

/// `matmul`, moving about `panel_elements` at a time. By default that follows from a rank's share.
DNDarray matmul_in_panels(const DNDarray& a, const DNDarray& b,
                          std::optional<Index> panel_elements = std::nullopt,
                          const char* op = "matmul");

}  // namespace hearth::detail
