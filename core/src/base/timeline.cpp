#include "base/timeline.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <hearth/core/trace_region.hpp>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <system_error>

#include "base/check.hpp"

namespace hearth::detail::timeline {

constinit std::atomic<bool> recording = false;

namespace {

constexpr std::size_t held_bytes = 256 << 10;

struct Track {
  int number;
  Time busy_until;
};

struct Writer {
  std::mutex mutex;
  Part part;
  int file = -1;
  bool is_whole = true;
  std::string held;
  std::int64_t events = 0;
  int track_count = 0;
  /// Tells a thread that its track is from an earlier part.
  int generation = 0;
  std::map<std::string, std::vector<Track>> named_tracks;
  std::vector<std::function<void()>> before_close;
};

/// Never destroyed, since threads may record while the program exits.
Writer& writer() {
  static auto* instance = new Writer;
  return *instance;
}

std::string as_json(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// A warning handler might throw, or take a lock that the caller holds.
void give_up(const Writer& w, const std::string& reason) {
  recording = false;
  const auto line =
      fmt::format("hearth: warning: rank {}: the trace ends here: {}\n", w.part.rank, reason);
  std::fputs(line.c_str(), stderr);
}

void write_held(Writer& w) {
  for (std::string_view rest = w.held; w.is_whole && !rest.empty();) {
    const ssize_t written = ::write(w.file, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      w.is_whole = false;
      give_up(w, fmt::format("\"{}\": {}", w.part.path, std::generic_category().message(errno)));
    }
  }
  w.held.clear();
}

void describe(Writer& w, const char* property, int track, const std::string& fields) {
  w.held += fmt::format(R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{{}}}}},)"
                        "\n",
                        property, w.part.rank + 1, track, fields);
}

/// Viewers take a track's number for a thread's, which no two processes share.
int new_track(Writer& w, std::string_view name) {
  constexpr int most_tracks = 4096;
  const int number = (w.part.rank + 1) * most_tracks + w.track_count++ % most_tracks;
  describe(w, "thread_name", number, "\"name\":" + as_json(name));
  return number;
}

int own_track(Writer& w) {
  thread_local int track = 0;
  thread_local int generation = 0;
  if (std::exchange(generation, w.generation) != w.generation) {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    track = new_track(w, gettid() == getpid() ? "main" : name.data());
  }
  return track;
}

/// `phase` is X for a whole slice, B for its start and E for its end.
void append(Writer& w, char phase, int track, const Slice& slice) {
  constexpr std::array categories = {"compute", "communication", "waiting", "files", "region"};
  const auto out = std::back_inserter(w.held);
  const auto put_microseconds = [&](const char* key, Time time) {
    fmt::format_to(out, R"(,"{}":{}.{:03})", key, time / 1000, time % 1000);
  };
  const Time start = std::max(slice.start, w.part.origin);
  fmt::format_to(out, R"({{"ph":"{}","name":{},"cat":"{}","pid":{},"tid":{})", phase,
                 as_json(slice.name), categories.at(static_cast<std::size_t>(slice.category)),
                 w.part.rank + 1, track);
  put_microseconds("ts", (phase == 'E' ? slice.end : start) - w.part.origin);
  if (phase == 'X') put_microseconds("dur", std::max<Time>(slice.end - start, 0));
  if (!slice.detail.empty()) fmt::format_to(out, R"(,"args":{{"call":{}}})", as_json(slice.detail));
  w.held += "},\n";
  if (w.held.size() > held_bytes) write_held(w);
  if (++w.events == w.part.most_events) {
    give_up(w, fmt::format("it has {} events; HEARTH_TRACE_EVENTS allows more", w.events));
  }
}

void add_to_own_track(char phase, const Slice& slice) {
  Writer& w = writer();
  const std::lock_guard lock(w.mutex);
  if (is_on()) append(w, phase, own_track(w), slice);
}

}  // namespace

Time now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void add(const Slice& slice) { add_to_own_track('X', slice); }

void add_to_track(const std::string& track, std::span<const Slice> slices) {
  Writer& w = writer();
  const std::lock_guard lock(w.mutex);
  if (!is_on()) return;
  std::vector<Track>& tracks = w.named_tracks[track];
  auto idle = std::ranges::find_if(
      tracks, [&](const Track& other) { return other.busy_until <= slices[0].start; });
  if (idle == tracks.end()) idle = tracks.insert(idle, {new_track(w, track), 0});
  idle->busy_until = slices[0].end;
  for (const Slice& slice : slices) append(w, 'X', idle->number, slice);
}

void Span::reveal(const std::function<std::string()>& detail) {
  if (start_ == 0 || std::exchange(revealed_, true)) return;
  add_to_own_track('B', {name_, category_, start_, start_, detail()});
  flush();
}

void Span::finish() noexcept {
  // Reading the clock and writing must not change what the caller sees of an earlier failure.
  const int error = errno;
  if (is_on()) add_to_own_track(revealed_ ? 'E' : 'X', {name_, category_, start_, now()});
  errno = error;
}

void open(const Part& part) {
  // A forked child would write its parent's events again.
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] {
    recording = false;
    writer().file = -1;
  });
  Writer& w = writer();
  const std::lock_guard lock(w.mutex);
  w.file = ::open(part.path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (w.file < 0) {
    fail<IOError>("HEARTH_TRACE: cannot write \"{}\": {}", part.path,
                  std::generic_category().message(errno));
  }
  w.part = part;
  w.is_whole = true;
  w.held = opening;
  w.events = w.track_count = 0;
  w.named_tracks.clear();
  ++w.generation;
  describe(w, "process_name", 0,
           fmt::format(R"("name":"rank {} [node {}]")", part.rank, part.node));
  own_track(w);
  recording = true;
}

void flush() noexcept {
  Writer& w = writer();
  const std::unique_lock lock(w.mutex, std::try_to_lock);
  if (lock && w.file >= 0) write_held(w);
}

void before_close(std::function<void()> work) {
  const std::lock_guard lock(writer().mutex);
  writer().before_close.push_back(std::move(work));
}

bool close() {
  Writer& w = writer();
  std::unique_lock lock(w.mutex);
  const auto reports = w.before_close;
  lock.unlock();
  for (const auto& report : reports) report();
  lock.lock();
  recording = false;
  if (w.file < 0) return false;
  write_held(w);
  return ::close(std::exchange(w.file, -1)) == 0 && w.is_whole;
}

}  // namespace hearth::detail::timeline

namespace hearth {

namespace timeline = detail::timeline;

TraceRegion::TraceRegion(std::string_view name) {
  if (!timeline::is_on()) return;
  name_ = name;
  start_ = timeline::now();
}

TraceRegion::~TraceRegion() {
  if (start_ == 0 || !timeline::is_on()) return;
  timeline::add({name_, timeline::Category::region, start_, timeline::now()});
}

}  // namespace hearth
