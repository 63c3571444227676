#include "comm/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>

#include "base/check.hpp"
#include "base/huge_pages.hpp"
#include "comm/limits.hpp"

namespace hearth::detail {
namespace {

struct Registry {
  struct Mapping {
    std::uint64_t id;
    const std::byte* start;
  };
  std::mutex mutex;
  std::map<const std::byte*, Mapping> by_end;
};

/// Never destroyed, since tensors may outlive `main`.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

std::string file_name(std::uint64_t id) { return fmt::format("/hearth-{:016x}", id); }

/// Takes the pages now, since touching one that /dev/shm cannot supply is a SIGBUS. For the same
/// reason it leaves room for MPI, which takes its own pages late.
bool reserve(int file, Index bytes) {
  struct statvfs space {};
  if (fstatvfs(file, &space) != 0) return false;
  const bool bounded = space.f_blocks != 0;
  if (bounded && bytes > static_cast<Index>(space.f_bavail * space.f_frsize / 2)) return false;
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(file, 0, bytes);
  return error == 0;
}

std::shared_ptr<Segment> map_file(std::uint64_t id, Index bytes, bool create) {
  if (bytes == 0 || bytes > comm_limits().segment_bytes) return nullptr;
  const int file = shm_open(file_name(id).c_str(), create ? O_RDWR | O_CREAT | O_EXCL : O_RDWR,
                            S_IRUSR | S_IWUSR);
  if (file < 0) return nullptr;
  void* start = !create || reserve(file, bytes) ? map_for_huge_pages(bytes, file) : nullptr;
  close(file);
  if (start == nullptr) return nullptr;
  return std::make_shared<Segment>(id, Bytes(static_cast<std::byte*>(start), bytes));
}

}  // namespace

std::uint64_t unique_id() {
  static std::atomic<std::uint64_t> count = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return mix(mix(mix(0, getpid()), now), ++count) | 1U;
}

Segment::Segment(std::uint64_t id, Bytes memory) : memory_(memory) {
  const std::lock_guard lock(registry().mutex);
  registry().by_end[memory.data() + memory.size()] = {id, memory.data()};
}

Segment::~Segment() {
  const std::lock_guard lock(registry().mutex);
  registry().by_end.erase(memory_.data() + memory_.size());
  munmap(memory_.data(), memory_.size());
}

Segment::Place Segment::locate(const std::byte* address) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().by_end.upper_bound(address);
  if (found == registry().by_end.end() || address < found->second.start) return {};
  return {found->second.id, static_cast<std::uint64_t>(address - found->second.start)};
}

PerRank<std::byte*> Segment::map_neighbours(const Transport& transport, Bytes own) {
  const Entry& place = transport.entry(transport.rank());
  PerRank<std::byte*> mapped;
  for (const int r : transport.layout().neighbours()) {
    if (place.segment == 0 || transport.entry(r).segment != place.segment) return {};
    // A rank whose data is in a segment has all of that segment mapped.
    mapped.push_back(own.data() - place.value + transport.entry(r).value);
  }
  return mapped;
}

Task Segment::share(Transport& transport, Index bytes, std::shared_ptr<Segment>& result) {
  const std::vector<int>& neighbours = transport.layout().neighbours();
  const bool creates = transport.rank() == neighbours[0];
  Entry entry;
  if (creates) {
    entry.segment = unique_id();
    result = map_file(entry.segment, bytes, true);
    entry.refused = !result;
  }
  co_await transport.roll_call(entry, Bytes());
  const Entry offer = transport.entry(neighbours[0]);
  if (!creates && !offer.refused) result = map_file(offer.segment, bytes, false);
  entry.refused = !result;
  co_await transport.roll_call(entry, Bytes());
  // Without a name, nothing is left behind however the job ends.
  if (creates) shm_unlink(file_name(offer.segment).c_str());
  for (const int r : neighbours) {
    if (transport.entry(r).refused) result = nullptr;
  }
}

}  // namespace hearth::detail
