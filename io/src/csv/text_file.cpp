#include "csv/text_file.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/cpu/simd.hpp"
#include "base/check.hpp"

namespace hearth::detail::csv {
namespace {

using namespace std::string_view_literals;

constexpr Index probe_bytes = 4096;
constexpr Index window_bytes = Index{1} << 17;  // Stays in the second-level cache.
constexpr Index padding_bytes = 16;  // A vector may be loaded at the line end that is added.

void check_is_text(std::string_view start) {
  constexpr std::string_view as_utf8 = "; save it as UTF-8";
  if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) {
    fail<IOError>("it is UTF-32 text{}", as_utf8);
  }
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    fail<IOError>("it is UTF-16 text{}, or convert it with iconv -f UTF-16 -t UTF-8", as_utf8);
  }
  if (start.starts_with("\x1F\x8B")) fail<IOError>("it is compressed with gzip; unpack it first");
  if (start.starts_with("PK\3\4") || start.starts_with("\xD0\xCF\x11\xE0")) {
    fail<IOError>("it is a workbook or a zip archive; export the sheet as CSV, or unpack it");
  }
  if (start.find('\0') != std::string_view::npos) {
    fail<IOError>("it holds zero bytes, so it is binary or UTF-16{}", as_utf8);
  }
}

[[noreturn]] void fail_too_long(Index offset) {
  fail<IOError>("the row at byte {} is longer than the limit of {} MiB, or has an unclosed quote",
                offset, max_row_bytes >> 20);
}

}  // namespace

Index count_line_ends(std::string_view text) {
  if (text.empty()) return 0;
  Index total = is_line_end(text.back()) ? 1 : 0;
  host::with_best_isa([&]<int>() {
    // Runs whose count fits a byte, so that a vector lane holds one.
    constexpr std::size_t run = 192;
    for (std::size_t start = 0; start + 1 < text.size(); start += run) {
      const char* at = text.data() + start;
      const std::size_t length = std::min(run, text.size() - 1 - start);
      std::uint8_t count = 0;
      for (std::size_t i = 0; i < length; ++i) {
        count += static_cast<int>(at[i] == '\n') |
                 (static_cast<int>(at[i] == '\r') & static_cast<int>(at[i + 1] != '\n'));
      }
      total += count;
    }
  });
  return total;
}

TextFile::TextFile(const std::string& path) : file_(path), end_(file_.size()) {
  const std::string start = file_.text(0, probe_bytes);
  check_is_text(start);
  if (start.starts_with("\xEF\xBB\xBF")) begin_ = 3;
}

Index TextFile::next_line_start(Index offset, Index limit) const {
  std::array<char, probe_bytes + 1> probe{};  // One more, to see the LF after a CR.
  for (Index at = offset - 1; at < limit; at += probe_bytes) {
    if (at - offset > max_row_bytes) fail_too_long(offset);
    const Index count = std::min(limit - at, std::ssize(probe));
    read(at, probe.data(), count);
    const char* first = probe.data();
    const char* last = first + std::min(count, probe_bytes);
    const char* found = std::find_if(first, last, is_line_end);
    if (found != last) return at + (after_line_end(found, first + count) - first);
  }
  return limit;
}

Place TextFile::skip_lines(Place from, Index count) const {
  LineWindow window(*this, from.offset, end_);
  while (count > 0 && window.advance()) {
    for (const char* at = window.begin(); count > 0 && at < window.end(); --count) {
      at = after_line_end(std::find_if(at, window.end(), is_line_end), window.end());
      from = {window.offset_of(at), from.line + 1};
    }
  }
  return from;
}

Index TextFile::start_of_last_lines(Index count, Index floor) const {
  if (count == 0) return end_;
  std::array<char, probe_bytes> probe{};
  bool seen_text = false;
  char following = '\0';
  for (Index stop = end_; stop > floor;) {
    const Index start = std::max(floor, stop - probe_bytes);
    read(start, probe.data(), stop - start);
    for (; stop > start; --stop) {
      const char c = probe[stop - start - 1];
      const bool ends_line = c == '\n' || (c == '\r' && following != '\n');
      if (seen_text && ends_line && --count == 0) return stop;
      seen_text = seen_text || (!is_line_end(c) && c != ' ' && c != '\t');
      following = c;
    }
  }
  return floor;
}

Index TextFile::line_at(Index offset, Place from) const {
  for (LineWindow window(*this, from.offset, end_); window.advance();) {
    const Index before = offset - window.offset_of(window.begin());
    const char* stop = window.begin() + std::min<Index>(before, window.end() - window.begin());
    from.line += count_line_ends({window.begin(), stop});
    if (stop < window.end()) break;
  }
  return from.line;
}

LineWindow::LineWindow(const TextFile& file, Index begin, Index end)
    : file_(file), offset_(begin), limit_(end), buffer_(padding_bytes) {}

bool LineWindow::advance(const char* keep) {
  const Index dropped = keep - begin();
  std::memmove(buffer_.data(), keep, filled_ - dropped);
  offset_ += dropped;
  filled_ -= dropped;
  shown_ -= dropped;
  const Index kept = shown_;
  while (shown_ == kept && offset_ + filled_ < limit_) {
    if (filled_ > max_row_bytes) fail_too_long(offset_);
    // Doubling keeps the work on a long row linear.
    const Index wanted = std::max(window_bytes, std::min(filled_, max_row_bytes - filled_));
    const Index count = std::min(wanted, limit_ - offset_ - filled_);
    buffer_.resize(std::max(std::ssize(buffer_), filled_ + count + padding_bytes));
    file_.read(offset_ + filled_, buffer_.data() + filled_, count);
    filled_ += count;
    const bool is_last = offset_ + filled_ == limit_;
    if (is_last && !is_line_end(buffer_[filled_ - 1])) buffer_[filled_++] = '\n';
    // A CR at the edge may be half of a line end.
    shown_ = filled_ - (!is_last && buffer_[filled_ - 1] == '\r' ? 1 : 0);
    while (shown_ > kept && !is_line_end(buffer_[shown_ - 1])) --shown_;
  }
  return shown_ > kept;
}

}  // namespace hearth::detail::csv
