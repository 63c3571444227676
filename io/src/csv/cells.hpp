#pragma once

// Where cells start and end. All text here ends in a line end, as a LineWindow's does.

#include <optional>
#include <string>
#include <string_view>

#include "csv/text_file.hpp"

namespace hearth::detail::csv {

/// Whether cells can be told apart by `c`: a tab, a space, or a sign that no number holds.
bool can_separate(char c);

struct Cell {
  std::string_view text;  ///< Without the padding and the quotes around it.
  bool is_quoted = false;
  /// Whether its quotes span lines and more text follows them, as when one was never closed.
  bool is_runaway = false;
};

class Splitter {
 public:
  /// A space stands for any run of spaces and tabs.
  explicit Splitter(char separator) : separator_(separator) {}

  char separator() const { return separator_; }

  const char* skip_padding(const char* at) const {
    while (is_padding(*at)) ++at;
    return at;
  }

  /// Reads the cell at `at`, and moves to the separator or line end after it. Returns nothing if
  /// its quotes are still open at `end`.
  std::optional<Cell> take(const char*& at, const char* end) const;

  /// Moves from the end of a cell to the start of the next. False at the end of the row.
  bool step(const char*& at) const {
    if (separator_ == ' ') return !is_line_end(*(at = skip_padding(at)));
    return *at == separator_ ? (++at, true) : false;
  }

  /// Whether a quote outside quotes opens a cell. Elsewhere, as in 5", it is plain text.
  bool opens_cell(const char* quote, const char* line_or_earlier) const;

 private:
  bool is_padding(char c) const { return c == ' ' || (c == '\t' && separator_ != '\t'); }
  bool ends_cell(char c) const {
    return c == separator_ || is_line_end(c) || (separator_ == ' ' && c == '\t');
  }

  char separator_;
};

/// Whether the line starts with a run of '#' that a space or its end follows. #N/A and #1 are
/// cells.
bool is_comment(const char* line);

/// Whether the line holds only "##" or more, as a spreadsheet shows a number that is too wide.
bool is_hashes(const char* line);

/// The quote that closes a cell, from inside it, or null. Two quotes stand for one.
const char* closing_quote(const char* at, const char* end);

std::string_view trimmed(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

/// A name as a cell that reads back the same, and that no spreadsheet takes for a formula.
std::string cell_for_name(std::string_view name);
std::string name_in_cell(const Cell& cell);

/// For messages: in quotes, escaped, and cut short if it is long.
std::string shown(std::string_view text);

}  // namespace hearth::detail::csv
