#pragma once

// This rank's part of the timeline that HEARTH_TRACE asks for, in Chrome's trace event format.
// Thread-safe. While none is open, a span costs one load.

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace hearth::detail::timeline {

enum class Category : std::uint8_t { compute, communication, waiting, files, region };

/// Nanoseconds of the node's steady clock.
using Time = std::int64_t;
Time now();

extern std::atomic<bool> recording;
inline bool is_on() { return recording.load(std::memory_order_relaxed); }

struct Slice {
  std::string_view name;
  Category category;
  Time start;
  Time end;
  std::string_view detail = {};
};

/// On the calling thread's track.
void add(const Slice& slice);
/// For work that belongs to no thread, in the order in which it ends. It takes the first of the
/// tracks of this name that is free. Further slices lie within the first.
void add_to_track(const std::string& track, std::span<const Slice> slices);

/// A slice of the calling thread, from here to the end of the scope.
class Span {
 public:
  explicit Span(const char* name, Category category = Category::compute)
      : name_(name), category_(category), start_(is_on() ? now() : 0) {}
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (start_ != 0) finish();
  }

  /// Writes the start at once, so that it shows even if the job is killed before the end.
  void reveal(const std::function<std::string()>& detail);

 private:
  void finish() noexcept;

  const char* name_;
  Category category_;
  bool revealed_ = false;
  Time start_;
};

/// A part is this, and then events that each end in a comma. Viewers open it as it is.
inline constexpr std::string_view opening = "[\n";

struct Part {
  std::string path;
  int rank;
  int node;
  Time origin;
  std::int64_t most_events;
};

/// An IOError if the file cannot be made.
void open(const Part& part);
/// Writes what is held back, unless another thread is recording just now.
void flush() noexcept;
/// `work` adds what a device has yet to report. It must stay valid for ever.
void before_close(std::function<void()> work);
/// Returns whether the file holds all that was recorded.
bool close();

}  // namespace hearth::detail::timeline
