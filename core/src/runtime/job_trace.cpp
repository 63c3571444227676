#include "runtime/job_trace.hpp"

#include <filesystem>
#include <fstream>
#include <hearth/core/communicator.hpp>
#include <thread>

#include "base/check.hpp"
#include "base/settings.hpp"
#include "base/timeline.hpp"
#include "comm/group.hpp"
#include "comm/long_waits.hpp"
#include "comm/messages.hpp"

namespace hearth::detail::job_trace {
namespace {

namespace fs = std::filesystem;

/// About 100 MB.
constexpr Index usual_events = 1'000'000;
constexpr std::size_t piece_bytes = 1 << 20;

/// Empty unless the job is traced.
std::string& whole_path() {
  static auto* path = new std::string;
  return *path;
}

std::string part_path(int rank) { return fmt::format("{}.rank-{}", whole_path(), rank); }

/// The ranks of a node share a clock. Nodes count from when they left a barrier.
timeline::Time agree_on_origin(const Communicator& world) {
  world.barrier();
  timeline::Time own = timeline::now();
  const Tensor all = world.allgather(Tensor::from_memory(&own, {}, int64));
  return all.data<timeline::Time>()[world.group()->layout.neighbours()[0]];
}

void await(Messages& messages, int rank) {
  LongWait wait;
  for (const auto start = Clock::now(); !messages.test();) {
    // A wait for rank 0 may rightly last for the whole join.
    if (rank != 0) wait.check(Clock::now() - start, [&] { return std::vector{rank}; });
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void send(Bytes data, int rank) {
  Messages messages(Group::world()->comm);
  messages.send_whole(data, rank, collective_tag);
  await(messages, rank);
}

void receive(Bytes data, int rank) {
  Messages messages(Group::world()->comm);
  messages.receive_whole(data, rank, collective_tag);
  await(messages, rank);
}

/// Answers each of rank 0's requests with a length and that many bytes. A length of 0 ends the
/// part, and -1 says that it is damaged.
void hand_over_part(int rank, bool is_whole) {
  std::ifstream part(part_path(rank), std::ios::binary);
  part.ignore(timeline::opening.size());
  std::vector<char> piece(piece_bytes);
  for (Index length = 1; length > 0;) {
    receive(bytes_of(length), 0);
    part.read(piece.data(), std::ssize(piece));
    length = is_whole && (part || part.eof()) ? part.gcount() : -1;
    send(bytes_of(length), 0);
    if (length > 0) send(std::as_writable_bytes(std::span(piece).first(length)), 0);
  }
}

bool append_part(std::ofstream& whole, int rank) {
  std::vector<char> piece(piece_bytes);
  for (Index length = 0;;) {
    send(bytes_of(length), rank);
    receive(bytes_of(length), rank);
    if (length <= 0) return length == 0;
    receive(std::as_writable_bytes(std::span(piece).first(length)), rank);
    whole.write(piece.data(), length);
  }
}

bool join_parts(int ranks, bool is_whole) {
  const std::string draft = whole_path() + ".joining";
  std::ofstream whole(draft, std::ios::binary);
  whole << std::ifstream(part_path(0), std::ios::binary).rdbuf();
  for (int rank = 1; rank < ranks; ++rank) is_whole = append_part(whole, rank) && is_whole;
  // Strict JSON has no comma after the last event.
  whole.seekp(-2, std::ios::cur);
  whole << "\n]\n";
  whole.close();
  std::error_code error;
  if (is_whole && whole) fs::rename(draft, whole_path(), error);
  if (is_whole && whole && !error) return true;
  fs::remove(draft, error);
  std::fputs(fmt::format("hearth: warning: HEARTH_TRACE: cannot write \"{}\"; the ranks' parts "
                         "remain beside it\n",
                         whole_path())
                 .c_str(),
             stderr);
  return false;
}

}  // namespace

void start() {
  const Communicator world;
  const char* wanted = std::getenv("HEARTH_TRACE");
  // The program may change its folder before the end.
  const std::string path =
      world.broadcast(wanted != nullptr && *wanted != 0 ? fs::absolute(wanted).string() : "");
  if (path.empty()) return;
  Index most_events = usual_events;
  world.fail_together([&] {
    if (world.rank() != 0) return;
    most_events = integer_setting("HEARTH_TRACE_EVENTS", 1).value_or(usual_events);
    std::error_code error;
    if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
      fail<IOError>("HEARTH_TRACE: \"{}\" is not a file", path);
    }
  });
  world.broadcast(Tensor::from_memory(&most_events, {}, int64));
  const timeline::Time origin = agree_on_origin(world);
  whole_path() = path;
  try {
    world.fail_together([&] {
      timeline::open({part_path(world.rank()), world.rank(), world.node(), origin, most_events});
    });
  } catch (const IOError&) {
    std::error_code error;
    if (timeline::close()) fs::remove(part_path(world.rank()), error);
    whole_path().clear();
    throw;
  }
}

void abandon() {
  timeline::flush();
  whole_path().clear();
}

void finish() {
  if (whole_path().empty()) return;
  const Group& world = *Group::world();
  const bool is_whole = timeline::close();
  bool joined = false;
  if (world.rank == 0) {
    joined = join_parts(world.size, is_whole);
    for (int rank = 1; rank < world.size; ++rank) send(bytes_of(joined), rank);
  } else {
    hand_over_part(world.rank, is_whole);
    receive(bytes_of(joined), 0);
  }
  std::error_code error;
  if (joined) fs::remove(part_path(world.rank), error);
  whole_path().clear();
}

}  // namespace hearth::detail::job_trace
