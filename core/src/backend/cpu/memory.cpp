#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "backend/cpu/cpu_backend.hpp"
#include "base/huge_pages.hpp"
#include "base/settings.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

void* acquire(std::size_t bytes) {
  if (bytes < huge_page) {
    return std::aligned_alloc(cache_line, round_up(static_cast<Index>(bytes), cache_line));
  }
  return map_for_huge_pages(bytes, -1);
}

void release(void* data, std::size_t bytes) {
  if (bytes < huge_page) return std::free(data);
  munmap(data, bytes);
}

/// An eighth of this rank's share of the node, and at most 4 GiB, since a scheduler may grant the
/// job much less than the node has.
std::size_t cache_limit() {
  if (const auto megabytes = integer_setting("HEARTH_HOST_CACHE_MB")) {
    return static_cast<std::size_t>(std::min(*megabytes, Index{1} << 40)) << 20U;
  }
  const Index physical = Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return std::min(physical / node_placement().size / 8, Index{4} << 30);
}

}  // namespace

CachingAllocator& memory() {
  static auto* allocator = new CachingAllocator({"cpu", acquire, release, cache_limit()});
  return *allocator;
}

}  // namespace hearth::detail::host
