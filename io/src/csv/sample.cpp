#include "csv/sample.hpp"

#include <compare>
#include <map>
#include <utility>

#include "base/check.hpp"

namespace hearth::detail::csv {
namespace {

constexpr Index most_rows = 200;
constexpr Index enough_bytes = Index{1} << 15;
constexpr Index fewest_rows = 4;
constexpr Index most_bytes = Index{4} << 20;

Content content_of(std::string_view text, const Notation& notation) {
  if (notation.is_missing(text)) return Content::missing;
  if (Number number; notation.parse(text, number)) return Content::number;
  // A spreadsheet's #DIV/0! or #NAME? stands where a number should.
  const bool is_error = text.starts_with('#') && (text.ends_with('!') || text.ends_with('?'));
  return is_error || resembles_number(text) ? Content::near_number : Content::text;
}

/// Returns the start of the next row, or null if a quote is still open at `end`.
const char* split_row(const char* at, const char* end, const Splitter& splitter,
                      const Notation& notation, SampleRow& row) {
  row.is_comment = is_comment(at) || (at[0] == '#' && at[1] == '#');
  const char* line_end = std::find_if(at, end, is_line_end);
  if (row.is_comment) ++at;
  do {
    // A quote in a comment opens nothing beyond its line.
    const std::optional<Cell> cell = splitter.take(at, row.is_comment ? line_end : end);
    if (!cell) return row.is_comment ? after_line_end(line_end, end) : nullptr;
    row.cells.push_back(name_in_cell(*cell));
    row.contents.push_back(content_of(cell->text, notation));
  } while (splitter.step(at));
  return after_line_end(at, end);
}

std::vector<SampleRow> split_rows(const TextFile& file, Place place, Index end,
                                  const Notation& notation, const Splitter& splitter) {
  std::vector<SampleRow> rows;
  LineWindow window(file, place.offset, end);
  const char* at = window.begin();
  Index counted = 0;
  Index bytes = 0;
  Index all_bytes = 0;
  bool follows_blank = false;
  while (counted < most_rows && (counted < fewest_rows || bytes < enough_bytes) &&
         (std::ssize(rows) < 2 || all_bytes < most_bytes)) {
    SampleRow row;
    const char* next =
        at == window.end() ? nullptr : split_row(at, window.end(), splitter, notation, row);
    if (next == nullptr) {
      // A quote that stays open this long is left to the scan of the whole file.
      if (window.end() - at > most_bytes || !window.advance(at)) break;
      at = window.begin();
      continue;
    }
    row.start = place;
    row.next = place = {window.offset_of(next), place.line + count_line_ends({at, next})};
    row.follows_blank = std::exchange(follows_blank, row.used_width() == 0);
    if (!follows_blank) {
      counted += row.is_comment ? 0 : 1;
      bytes += row.is_comment ? 0 : next - at;
      all_bytes += next - at;
      rows.push_back(std::move(row));
    }
    at = next;
  }
  return rows;
}

/// The widest wins a tie, as a table is wider than the notes above it.
Index usual_width(const std::vector<SampleRow>& rows) {
  std::map<Index, std::pair<Index, Index>> votes;  // Numbers, and rows.
  for (const SampleRow& row : rows) {
    if (row.is_comment) continue;
    votes[row.width()].first += row.count(Content::number);
    ++votes[row.width()].second;
  }
  if (votes.empty()) return rows.empty() ? 0 : rows.back().width();
  return std::max_element(votes.rbegin(), votes.rend(),
                          [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

/// How well a separator fits, with what weighs most first.
struct Fit {
  bool has_numbers;
  Index rows;  ///< That it cuts alike.
  Index number_bytes;

  friend auto operator<=>(const Fit&, const Fit&) = default;
};

Fit fit_of(const Sample& sample) {
  Index alike = 0;
  Index number_bytes = 0;
  for (const SampleRow& row : sample.rows) {
    if (row.is_comment || row.used_width() > sample.width || row.width() < sample.width) continue;
    ++alike;
    for (Index i = 0; i < row.width(); ++i) {
      if (row.contents[i] == Content::number) number_bytes += std::ssize(row.cells[i]);
    }
  }
  return {number_bytes > 0, alike, number_bytes};
}

/// Whether commas may have cut each number in two. Real columns would have theirs in quotes.
bool may_be_one_column(const Sample& sample) {
  const auto has_comma = [](const std::string& cell) {
    return cell.find(',') != std::string::npos;
  };
  return sample.width == 2 && std::ranges::none_of(sample.rows, [&](const SampleRow& row) {
           return row.width() == 2 && std::ranges::any_of(row.cells, has_comma);
         });
}

}  // namespace

Index SampleRow::used_width() const {
  Index used = width();
  while (used > 0 && cells[used - 1].empty()) --used;
  return used;
}

Index SampleRow::filled_cells() const { return width() - std::ranges::count(cells, ""); }

Sample take_sample(const TextFile& file, Place from, Index end, const Notation& notation,
                   std::optional<char> separator) {
  const auto split_by = [&](char candidate) {
    Sample sample{candidate, split_rows(file, from, end, notation, Splitter(candidate))};
    sample.width = usual_width(sample.rows);
    return sample;
  };
  if (separator) return split_by(*separator);

  std::optional<Sample> best;
  for (const char candidate : {'\t', ';', '|', ','}) {
    Sample sample = split_by(candidate);
    if (candidate == notation.decimal() && may_be_one_column(sample)) continue;
    if (sample.width > 1 && (!best || fit_of(sample) > fit_of(*best))) best = std::move(sample);
  }
  // Text is full of spaces, so they separate only where nothing else cuts most rows alike.
  if (!best || 2 * fit_of(*best).rows <= std::ssize(best->rows)) {
    Sample spaced = split_by(' ');
    const Fit fit = fit_of(spaced);
    if (spaced.width > 1 && fit.has_numbers && (!best || fit > fit_of(*best))) return spaced;
  }
  if (best) return std::move(*best);
  // One column.
  return split_by(notation.decimal() == ',' ? ';' : ',');
}

}  // namespace hearth::detail::csv
