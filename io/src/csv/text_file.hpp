#pragma once

// A file as lines, which end in LF, CR LF or CR.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "files/input_file.hpp"

namespace hearth::detail::csv {

inline constexpr Index max_row_bytes = Index{64} << 20;

constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

/// The start of the line after the line end at `at`.
inline const char* after_line_end(const char* at, const char* end) {
  return at + (at[0] == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1);
}

Index count_line_ends(std::string_view text);

/// The start of a line, and its number from 1.
struct Place {
  Index offset = 0;
  Index line = 1;
};

/// Several threads may read it at once.
class TextFile {
 public:
  /// Refuses what starts like UTF-16, an archive or other binary data.
  explicit TextFile(const std::string& path);

  /// After the byte-order mark, if there is one.
  Index begin() const { return begin_; }
  Index end() const { return end_; }
  void read(Index offset, char* out, Index bytes) const { file_.read_directly(offset, out, bytes); }

  /// The first start of a line from `offset` on, or `limit`. A byte must precede `offset`.
  Index next_line_start(Index offset, Index limit) const;
  /// The place `count` lines further on, or the end of the file.
  Place skip_lines(Place from, Index count) const;
  /// Where the last `count` lines start, without the blank ones at the end; at least `floor`.
  Index start_of_last_lines(Index count, Index floor) const;
  /// The line that holds `offset`, counted on from an earlier place.
  Index line_at(Index offset, Place from) const;

 private:
  InputFile file_;
  Index begin_ = 0;
  Index end_;
};

/// Slides over a range of a file, and shows whole lines of it. The last line is given a line end if
/// it has none, so scans need no other bound. 16 bytes may be read at any byte shown.
class LineWindow {
 public:
  LineWindow(const TextFile& file, Index begin, Index end);

  /// Drops the text before `keep`, and shows at least one more line. False if there is none.
  bool advance(const char* keep);
  bool advance() { return advance(end()); }

  const char* begin() const { return buffer_.data(); }
  const char* end() const { return begin() + shown_; }
  Index offset_of(const char* at) const { return std::min(offset_ + (at - begin()), limit_); }

 private:
  const TextFile& file_;
  Index offset_;
  Index limit_;
  std::vector<char> buffer_;
  Index filled_ = 0;
  Index shown_ = 0;
};

}  // namespace hearth::detail::csv
