#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "backend/cpu/cpu_backend.hpp"
#include "base/settings.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;
constexpr Index cache_line = 64;

void* acquire(std::size_t bytes) {
  if (bytes < huge_page) {
    return std::aligned_alloc(cache_line, round_up(static_cast<Index>(bytes), cache_line));
  }
  // Huge pages need an aligned start, so map extra and trim both ends.
  void* mapping =
      mmap(nullptr, bytes + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapping) % huge_page;
  char* start = static_cast<char*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(start + bytes, huge_page - lead);
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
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
