#pragma once

#include <cstddef>

namespace hearth::detail {

inline constexpr std::size_t huge_page = std::size_t{2} << 20U;

/// Maps the start of a shared file, or with -1 private memory, on huge pages where the system has
/// them. Null on failure; `munmap` frees it.
void* map_for_huge_pages(std::size_t bytes, int file);

}  // namespace hearth::detail
