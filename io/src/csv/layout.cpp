#include "csv/layout.hpp"

#include <numeric>
#include <set>

#include "base/check.hpp"
#include "csv/header.hpp"
#include "files/stored_array.hpp"

namespace hearth::detail::csv {
namespace {

/// The separator that a line such as "sep=;" announces to Excel.
std::optional<char> announced_separator(const TextFile& file) {
  constexpr Index length = 6;
  std::string start(length, '\n');
  file.read(file.begin(), start.data(), std::min(length, file.end() - file.begin()));
  if (!start.starts_with("sep=") || !can_separate(start[4]) || !is_line_end(start[5])) {
    return std::nullopt;
  }
  return start[4];
}

Index column_named(const SampleRow& header, const std::string& name) {
  const std::vector<Index> found = find_name(header.cells, name);
  if (found.empty()) {
    fail<IOError>(
        "there is no column {}; line {} holds {}; if the header is another line, set skip_rows",
        shown(name), header.start.line, list_names(header.cells));
  }
  if (found.size() > 1) {
    fail<IOError>("line {}: columns {} and {} are both named {}; choose with column_indices",
                  header.start.line, found[0] + 1, found[1] + 1, shown(name));
  }
  return found[0];
}

/// Leaves out columns at the end that have neither a name nor a value, as when rows end in a
/// separator.
Index used_width(const Sample& sample, const TableStart& start) {
  Index width = start.is_header ? sample.rows[start.row].used_width() : 1;
  for (Index r = start.row; r < std::ssize(sample.rows); ++r) {
    if (sample.rows[r].is_comment) continue;
    width = std::max(width, std::min(sample.rows[r].used_width(), sample.width));
  }
  return width;
}

/// In a column of labels, "# of cases" is one of them.
bool can_have_comments(const Sample& sample, Place data) {
  bool has_rows = false;
  for (const SampleRow& row : sample.rows) {
    if (row.is_comment || row.start.offset < data.offset || row.cells[0].starts_with('#')) continue;
    if (row.contents[0] == Content::text) return false;
    has_rows = true;
  }
  return has_rows;
}

void choose_columns(Layout& layout, const SampleRow& first, const io::CsvOptions& options) {
  for (const std::string& name : options.columns)
    layout.chosen.push_back(column_named(first, name));
  for (const Index index : options.column_indices) {
    if (index < 0 || index >= layout.full_width) {
      fail<IOError>("column_indices holds {}, but the table's columns are 0 to {}", index,
                    layout.full_width - 1);
    }
    layout.chosen.push_back(index);
  }
  std::set<Index> seen;
  for (const Index column : layout.chosen) {
    if (!seen.insert(column).second) fail<IOError>("column {} is chosen twice", column + 1);
    layout.width = std::max(layout.width, column + 1);
  }
  if (layout.chosen.empty()) {
    layout.chosen.resize(layout.width);
    std::iota(layout.chosen.begin(), layout.chosen.end(), 0);
  }
}

}  // namespace

std::string Layout::describe_column(Index column) const {
  const bool is_named = column < std::ssize(names) && !names[column].empty();
  return fmt::format("column {}{}", column + 1, is_named ? " (" + shown(names[column]) + ")" : "");
}

Layout find_layout(const TextFile& file, const io::CsvOptions& options) {
  const std::optional<char> announced = announced_separator(file);
  const Index skipped = std::max<Index>(options.skip_rows.value_or(0), announced ? 1 : 0);
  const Place top = file.skip_lines({file.begin(), 1}, skipped);
  Layout layout;
  layout.end = file.start_of_last_lines(options.skip_footer, top.offset);
  const Sample sample = take_sample(file, top, layout.end, Notation(options),
                                    options.separator ? options.separator : announced);
  if (sample.rows.empty()) {
    fail<IOError>("there is no table from line {} on: {}", top.line,
                  options.skip_rows > 0 || options.skip_footer > 0
                      ? "check skip_rows and skip_footer"
                      : "the lines are blank, or a quote is never closed");
  }

  const TableStart start = find_table_start(sample, options);
  const SampleRow& first = sample.rows[start.row];
  layout.separator = sample.separator;
  layout.width = used_width(sample, start);
  layout.full_width = std::max(layout.width, sample.width);
  choose_columns(layout, first, options);
  if (start.is_header) {
    layout.names = first.cells;
    layout.names.resize(layout.width);
    layout.data = file.skip_lines(first.next, options.skip_after_header);
    layout.data.offset = std::min(layout.data.offset, layout.end);
  } else {
    // The sample lacks blank rows, which may be wanted as missing values.
    layout.data = start.row == 0 ? top : first.start;
  }
  if (start.may_be_header) layout.doubtful_line = first.start.line;
  layout.has_comments = can_have_comments(sample, layout.data);
  return layout;
}

}  // namespace hearth::detail::csv
