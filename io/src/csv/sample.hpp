#pragma once

// The first rows of a file, from which its separator and its header are told.

#include <algorithm>

#include "csv/cells.hpp"
#include "csv/numbers.hpp"

namespace hearth::detail::csv {

enum class Content : std::uint8_t { missing, number, near_number, text };

struct SampleRow {
  Index width() const { return std::ssize(cells); }
  Index count(Content content) const { return std::ranges::count(contents, content); }
  /// Its width without the empty cells at the end.
  Index used_width() const;
  Index filled_cells() const;

  Place start;
  Place next;
  std::vector<std::string> cells;
  std::vector<Content> contents;
  bool is_comment = false;  ///< It starts with "# ", which is not among its cells.
  bool follows_blank = false;
};

struct Sample {
  char separator = ',';
  std::vector<SampleRow> rows;  ///< Without the blank ones.
  Index width = 0;              ///< That of the rows that hold most of the numbers.
};

/// Splits the first rows between `from` and `end`, by `separator` or else by what fits them best.
Sample take_sample(const TextFile& file, Place from, Index end, const Notation& notation,
                   std::optional<char> separator);

}  // namespace hearth::detail::csv
