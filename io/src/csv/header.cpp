// A row is left out as a title only where it cannot be data. Any doubtful one is kept in the table,
// so that parsing it reports its line.

#include "csv/header.hpp"

#include "base/check.hpp"

namespace hearth::detail::csv {
namespace {

/// Whether the cells from `first` on are 0, 1, 2..., as pandas names the columns of an array.
bool counts_columns(const SampleRow& row, Index first) {
  for (Index i = first; i < row.width(); ++i) {
    if (row.cells[i] != std::to_string(i - first)) return false;
  }
  return true;
}

class HeaderSearch {
 public:
  HeaderSearch(const Sample& sample, const io::CsvOptions& options)
      : sample_(sample), rows_(sample.rows), options_(options), is_numeric_(sample.width) {
    find_numeric_columns();
    while (first_data_ < std::ssize(rows_) && !is_data(rows_[first_data_])) ++first_data_;
  }

  TableStart find() const {
    const bool needs_header =
        options_.header.value_or(!options_.columns.empty() || options_.skip_after_header > 0);
    const bool may_have_header = options_.header != false;
    if (options_.skip_rows) {
      return {0, needs_header || (may_have_header && (is_header(rows_[0]) || has_pandas_index(0)))};
    }
    if (const auto row = row_with_names()) return {*row, true};
    if (const auto row = may_have_header ? header_above_data() : std::nullopt) return {*row, true};
    const Index row = first_row_below_titles();
    return {row, needs_header || (may_have_header && has_pandas_index(row))};
  }

 private:
  /// Goes by the later half of the rows, which titles do not reach.
  void find_numeric_columns() {
    std::vector<bool> has_text(sample_.width);
    std::vector<bool> has_number(sample_.width);
    for (std::size_t r = rows_.size() / 2; r < rows_.size(); ++r) {
      if (rows_[r].is_comment || !spans_table(rows_[r])) continue;
      for (Index i = 0; i < std::min(sample_.width, rows_[r].width()); ++i) {
        const Content content = rows_[r].contents[i];
        has_number[i] = has_number[i] || content == Content::number;
        has_text[i] = has_text[i] || content == Content::text;
      }
    }
    for (Index i = 0; i < sample_.width; ++i) is_numeric_[i] = has_number[i] || !has_text[i];
  }

  /// A separator at the end of the rows may be missing in the header.
  bool spans_table(const SampleRow& row) const {
    const auto last =
        std::ranges::find(rows_.rbegin(), rows_.rend() - 1, false, &SampleRow::is_comment);
    const Index needed = std::min(sample_.width, last->used_width());
    return row.used_width() <= sample_.width && row.width() >= std::max(needed, sample_.width - 1);
  }

  Index count_in_numeric_columns(const SampleRow& row, Content content) const {
    Index count = 0;
    for (Index i = 0; i < std::min(row.width(), sample_.width); ++i) {
      if (is_numeric_[i] && row.contents[i] == content) ++count;
    }
    return count;
  }

  bool is_data(const SampleRow& row) const {
    return !row.is_comment && spans_table(row) && row.count(Content::number) > 0 &&
           count_in_numeric_columns(row, Content::text) == 0;
  }

  bool is_header(const SampleRow& row) const {
    const bool has_data = first_data_ < std::ssize(rows_);
    return spans_table(row) && row.count(Content::number) == 0 &&
           (has_data ? count_in_numeric_columns(row, Content::text) : row.count(Content::text)) > 0;
  }

  bool has_pandas_index(Index row) const {
    const SampleRow& names = rows_[row];
    if (!names.cells[0].empty() || !counts_columns(names, 1) || row + 1 == std::ssize(rows_)) {
      return false;
    }
    const std::string& label = rows_[row + 1].cells[0];
    return names.width() > 2 ? !label.empty() : names.width() == 2 && label == "0";
  }

  std::optional<Index> row_with_names() const {
    if (options_.columns.empty()) return std::nullopt;
    for (Index r = 0; r < std::min(first_data_ + 1, std::ssize(rows_)); ++r) {
      const auto is_there = [&](const std::string& name) {
        return !find_name(rows_[r].cells, name).empty();
      };
      if (spans_table(rows_[r]) && std::ranges::all_of(options_.columns, is_there)) return r;
    }
    return std::nullopt;
  }

  std::optional<Index> header_above_data() const {
    if (first_data_ == std::ssize(rows_)) return header_without_data();
    // Of lines that were announced below the header, the blank ones are not among the rows.
    const auto is_announced = [&](Index r) {
      return rows_[r].next.line + options_.skip_after_header > rows_[first_data_].start.line;
    };
    Index row = first_data_ - 1;
    while (row >= 0 && (is_announced(row) || !is_header(rows_[row]))) --row;
    if (row < 0 || !std::all_of(rows_.begin(), rows_.begin() + row, has_words)) return std::nullopt;
    // A title in a spreadsheet is as wide as the table, but fills one cell.
    if (rows_[row].filled_cells() == 1 && rows_[first_data_].filled_cells() > 2 &&
        !has_rival(row)) {
      return std::nullopt;
    }
    if (rows_[row].is_comment && row + 1 < first_data_ && rows_[row + 1].is_comment) {
      return std::nullopt;
    }
    if (has_rival(row)) fail_two_headers(rows_[row - 1], rows_[row]);
    if (has_table_above(row)) return std::nullopt;
    return row;
  }

  std::optional<Index> header_without_data() const {
    const auto found = std::ranges::find_if(rows_, [&](const auto& row) { return is_header(row); });
    if (found == rows_.end()) return std::nullopt;
    return found - rows_.begin();
  }

  static bool has_words(const SampleRow& row) {
    return row.is_comment || row.count(Content::text) > 0;
  }

  /// Whether the row just above could as well be the header.
  bool has_rival(Index row) const {
    if (row == 0 || rows_[row].follows_blank) return false;
    const SampleRow& above = rows_[row - 1];
    return !above.is_comment && is_header(above) &&
           above.filled_cells() >= std::min<Index>(2, rows_[row].filled_cells());
  }

  /// Rows with bad cells that run on into one of text must not pass for titles.
  bool has_table_above(Index row) const {
    for (Index r = row - 1; r >= 0 && !rows_[r + 1].follows_blank; --r) {
      const bool is_full = rows_[r].filled_cells() >= rows_[row].filled_cells();
      if (rows_[r].is_comment || !is_full || !spans_table(rows_[r])) continue;
      if (is_header(rows_[r])) fail_two_headers(rows_[r], rows_[row]);
      return true;
    }
    return false;
  }

  [[noreturn]] static void fail_two_headers(const SampleRow& upper, const SampleRow& lower) {
    fail<IOError>(
        "lines {0} and {1} both look like a header; set skip_rows = {2} if line {1} names the "
        "columns, or skip_after_header = {3} if line {0} does",
        upper.start.line, lower.start.line, lower.start.line - 1,
        lower.next.line - upper.next.line);
  }

  Index first_row_below_titles() const {
    Index row = 0;
    while (row + 1 < std::ssize(rows_) && row < first_data_ && is_title(row)) ++row;
    if (row > 0 && row == first_data_ && !rows_[row].follows_blank && !rows_[row - 1].is_comment) {
      check_not_one_column(rows_[row - 1]);
    }
    return row;
  }

  bool is_title(Index r) const {
    const SampleRow& row = rows_[r];
    if (row.is_comment) return true;
    if (row.count(Content::number) > 0 || row.count(Content::text) == 0) return false;
    if (spans_table(row)) {
      // Otherwise it may be a label whose values are missing, or a bad cell.
      return sample_.width > 1 && row.used_width() == 1 && is_numeric_[0];
    }
    const auto is_gap = [](const SampleRow& later) { return later.follows_blank; };
    const auto last = rows_.begin() + std::min(first_data_ + 1, std::ssize(rows_));
    return row.filled_cells() == 1 || std::any_of(rows_.begin() + r + 1, last, is_gap);
  }

  /// One name above 1,5 and 2,25 is more likely a column than a title above two.
  void check_not_one_column(const SampleRow& title) const {
    const char separator = sample_.separator;
    if (options_.separator || sample_.width != 2 || title.width() != 1) return;
    if (separator != ',' && separator != ' ') return;
    for (Index r = first_data_; r < std::ssize(rows_); ++r) {
      if (rows_[r].cells[0].find_first_not_of("-0123456789") != std::string::npos) return;
    }
    fail<IOError>(
        "line {} has one cell, and the next has two, or one number with '{}' in it; set separator "
        "= '{}' for two columns, or separator = ';' for one",
        title.start.line, separator, separator);
  }

  const Sample& sample_;
  const std::vector<SampleRow>& rows_;
  const io::CsvOptions& options_;
  std::vector<bool> is_numeric_;
  Index first_data_ = 0;
};

}  // namespace

TableStart find_table_start(const Sample& sample, const io::CsvOptions& options) {
  TableStart start = HeaderSearch(sample, options).find();
  const SampleRow& first = sample.rows[start.row];
  start.may_be_header = !start.is_header && !options.header && sample.separator != ' ' &&
                        first.width() > 1 && counts_columns(first, 0);
  return start;
}

std::vector<Index> find_name(const std::vector<std::string>& cells, const std::string& name) {
  std::vector<Index> exact;
  std::vector<Index> similar;
  const std::string_view wanted = trimmed(name);
  for (Index i = 0; i < std::ssize(cells); ++i) {
    if (equal_ignoring_case(cells[i], wanted)) (cells[i] == wanted ? exact : similar).push_back(i);
  }
  return exact.empty() ? similar : exact;
}

}  // namespace hearth::detail::csv
