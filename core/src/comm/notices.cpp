#include "comm/notices.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <list>
#include <mutex>
#include <numeric>
#include <thread>

#include "base/check.hpp"
#include "base/timeline.hpp"
#include "comm/messages.hpp"

namespace hearth::detail {
namespace {

using namespace std::chrono_literals;
using Kind = Notice::Kind;

/// The tallies and then the text follow it.
struct Header {
  Kind kind;
  Tally waits_in;
  std::size_t tallies;
};

struct Outgoing {
  explicit Outgoing(MPI_Comm comm) : messages(comm) {}
  std::vector<std::byte> data;
  Messages messages;
};

struct Board {
  std::recursive_mutex mutex;
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  std::vector<std::shared_ptr<const Notice>> latest;
  std::vector<Clock::time_point> heard;
  std::list<Outgoing> outgoing;
};

/// Never destroyed, since it is needed while the program exits.
Board& board() {
  static auto* instance = new Board;
  return *instance;
}

std::vector<std::byte> encode(const Notice& notice) {
  Header header{notice.kind, notice.waits_in, notice.tallies.size()};
  std::vector<std::byte> data;
  for (const auto part : {std::as_bytes(bytes_of(header)), std::as_bytes(std::span(notice.tallies)),
                          std::as_bytes(std::span(notice.text))}) {
    data.insert(data.end(), part.begin(), part.end());
  }
  return data;
}

Notice decode(Bytes data) {
  const auto take = [&](Bytes target) {
    copy_bytes(target, data.first(target.size()));
    data = data.subspan(target.size());
  };
  Header header{};
  take(bytes_of(header));
  Notice notice{.kind = header.kind, .waits_in = header.waits_in, .arrival = Clock::now()};
  notice.tallies.resize(header.tallies);
  take(std::as_writable_bytes(std::span(notice.tallies)));
  notice.text.resize(data.size());
  take(std::as_writable_bytes(std::span(notice.text)));
  return notice;
}

void flush_output() {
  std::cout.flush();
  std::fflush(stdout);
  timeline::flush();
}

}  // namespace

std::uint64_t Notice::entered(const Group& group) const {
  for (const Tally& tally : tallies) {
    if (tally.group == group.id) return tally.collectives;
  }
  return 0;
}

namespace notices {

void open(MPI_Comm comm) {
  const std::lock_guard lock(board().mutex);
  int size = 0;
  MPI_Comm_size(comm, &size);
  MPI_Comm_rank(comm, &board().rank);
  board().comm = comm;
  board().latest.assign(size, std::make_shared<Notice>());
  board().heard.assign(size, {});
}

void close() {
  const std::lock_guard lock(board().mutex);
  // A farewell is its sender's last message, so nothing is left unreceived.
  for (Outgoing& notice : board().outgoing) {
    while (!notice.messages.test()) std::this_thread::yield();
  }
  board().outgoing.clear();
  MPI_Comm_free(&board().comm);
}

void send(Notice notice, const std::vector<int>& ranks) {
  notice.tallies = Group::tallies();
  notice.arrival = Clock::now();
  Board& b = board();
  const std::lock_guard lock(b.mutex);
  if (b.comm == MPI_COMM_NULL || b.latest[b.rank]->is_farewell()) return;
  Outgoing& outgoing = b.outgoing.emplace_back(b.comm);
  outgoing.data = encode(notice);
  for (const int rank : ranks) {
    if (rank != b.rank) outgoing.messages.send_whole(outgoing.data, rank, 0);
  }
  if (notice.kind >= Kind::none) b.latest[b.rank] = std::make_shared<Notice>(std::move(notice));
}

void send_to_all(Notice notice) {
  std::vector<int> everyone(board().latest.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  send(std::move(notice), everyone);
}

void say_farewell(Kind kind, const std::string& text) { send_to_all({.kind = kind, .text = text}); }

void receive() {
  Board& b = board();
  const std::lock_guard lock(b.mutex);
  if (b.comm == MPI_COMM_NULL) return;
  b.outgoing.remove_if([](Outgoing& notice) { return notice.messages.test(); });
  while (true) {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, b.comm, &found, &status);
    if (found == 0) return;
    int length = 0;
    MPI_Get_count(&status, MPI_BYTE, &length);
    std::vector<std::byte> data(length);
    MPI_Recv(data.data(), length, MPI_BYTE, status.MPI_SOURCE, 0, b.comm, MPI_STATUS_IGNORE);
    Notice notice = decode(data);
    const int sender = status.MPI_SOURCE;
    b.heard[sender] = notice.arrival;
    if (notice.kind == Kind::ping) send({.kind = Kind::pong}, {sender});
    if (notice.kind >= Kind::none) b.latest[sender] = std::make_shared<Notice>(std::move(notice));
  }
}

std::shared_ptr<const Notice> from(int rank) {
  const std::lock_guard lock(board().mutex);
  return board().latest[rank];
}

Clock::time_point last_heard(int rank) {
  const std::lock_guard lock(board().mutex);
  return board().heard[rank];
}

int count(Kind kind) {
  const std::lock_guard lock(board().mutex);
  return static_cast<int>(std::count_if(board().latest.begin(), board().latest.end(),
                                        [&](const auto& notice) { return notice->kind == kind; }));
}

bool all_left() { return count(Kind::none) + count(Kind::stalled) == 0; }

bool another_reports() { return count(Kind::failed) + count(Kind::unwound) > 0; }

void await_farewells(Clock::duration patience) {
  const auto start = Clock::now();
  for (receive(); !all_left() && Clock::now() - start < patience; receive()) {
    std::this_thread::sleep_for(100us);
  }
}

}  // namespace notices

void print_failure(const std::string& text) {
  flush_output();
  std::fputs(fmt::format("hearth: rank {}: {}\n", board().rank, text).c_str(), stderr);
}

bool report_failure(const std::string& text, const std::string& topic) {
  flush_output();
  notices::say_farewell(Kind::failed, topic);
  // Rank 0 defers to nobody, and so need not risk being killed before it has spoken.
  if (board().rank == 0) print_failure(text);
  notices::await_farewells(1s);
  bool repeats = false;
  for (int rank = 0; rank < board().rank; ++rank) {
    const auto notice = notices::from(rank);
    repeats |= notice->kind == Kind::failed && notice->text == topic;
  }
  if (board().rank != 0 && !repeats) print_failure(text);
  // The rank that prints may have started its wait later.
  if (repeats) notices::await_farewells(2s);
  return notices::count(Kind::failed) == std::ssize(board().latest);
}

void abort_job(int status) {
  flush_output();
  // Launchers drop the output that they have not yet forwarded.
  std::this_thread::sleep_for(100ms);
  // MPI's own report would only say that MPI_Abort was called.
  if (const int nowhere = ::open("/dev/null", O_WRONLY); nowhere >= 0) dup2(nowhere, STDERR_FILENO);
  int finalized = 0;
  MPI_Finalized(&finalized);
  // MPI_Abort can wait for a launcher that never answers, as Slurm does in a step that is ending.
  std::thread([status] {
    std::this_thread::sleep_for(1s);
    _exit(status);
  }).detach();
  if (finalized == 0) MPI_Abort(MPI_COMM_WORLD, status);
  _exit(status);  // MPI_Abort can return.
}

void fail_job(const std::string& text, const std::string& topic) {
  report_failure(text, topic.empty() ? text : topic);
  abort_job();
}

}  // namespace hearth::detail
