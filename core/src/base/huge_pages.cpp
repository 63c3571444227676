#include "base/huge_pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "base/shapes.hpp"

namespace hearth::detail {

void* map_for_huge_pages(std::size_t bytes, int file) {
  bytes = round_up(static_cast<Index>(bytes), sysconf(_SC_PAGESIZE));
  constexpr int access = PROT_READ | PROT_WRITE;
  // Huge pages need an aligned start, so map extra and trim both ends.
  void* room = mmap(nullptr, bytes + huge_page, file < 0 ? access : PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return nullptr;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(room) % huge_page;
  char* start = static_cast<char*>(room) + lead;
  if (lead > 0) munmap(room, lead);
  munmap(start + bytes, huge_page - lead);
  if (file >= 0 && mmap(start, bytes, access, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    munmap(start, bytes);
    return nullptr;
  }
  madvise(start, bytes, MADV_HUGEPAGE);
  // Shared memory seldom gets them unasked. This is Linux 6.1's MADV_COLLAPSE; others refuse it.
  constexpr int collapse = 25;
  if (file >= 0 && bytes >= huge_page) madvise(start, bytes - bytes % huge_page, collapse);
  return start;
}

}  // namespace hearth::detail
