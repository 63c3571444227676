#pragma once

#include "csv/numbers.hpp"
#include "csv/text_file.hpp"

namespace hearth::detail::csv {

/// Where the data of a file lies, and which of it is wanted.
struct Layout {
  /// For messages: `column 3 ("mass")`, counted from 1.
  std::string describe_column(Index column) const;

  char separator = ',';
  Place data;  ///< Its first line.
  Index end = 0;
  Index width = 0;                     ///< Cells in a row. Only empty ones may follow them.
  Index full_width = 0;                ///< With the empty ones that the first rows have.
  std::vector<std::string> names;      ///< One for each cell, or none.
  std::optional<Index> doubtful_line;  ///< A first row that may well be a header.
  bool has_comments = false;           ///< Whether lines that pass `is_comment` are left out.
  std::vector<Index> chosen;           ///< The cell of each column of the result.
};

/// Reads only the start of the file, so that every rank finds the same.
Layout find_layout(const TextFile& file, const io::CsvOptions& options);

}  // namespace hearth::detail::csv
