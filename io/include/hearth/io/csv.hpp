#pragma once

// All of these are collective, and a file that cannot be read or written is an IOError on all
// ranks. A save that fails leaves an existing file as it was.

#include <hearth/io/load_options.hpp>
#include <string>
#include <vector>

namespace hearth::io {

/// A load detects what is left unset. A save uses `separator`, `decimal`, `header` and `columns`.
struct CsvOptions {
  /// A space stands for any run of spaces and tabs. A save's default is a comma, or with a decimal
  /// comma a semicolon.
  std::optional<char> separator = std::nullopt;
  std::optional<char> decimal = std::nullopt;    ///< A point or a comma.
  std::optional<char> thousands = std::nullopt;  ///< A point, comma, apostrophe or space.
  /// Whether the table starts with the names of its columns.
  std::optional<bool> header = std::nullopt;
  /// The names of the columns to load, in this order, or the names to save. By default all load.
  std::vector<std::string> columns = {};
  std::vector<Index> column_indices = {};  ///< Instead of names, positions from 0.
  /// Lines above the table, whose header is part of it.
  std::optional<Index> skip_rows = std::nullopt;
  Index skip_after_header = 0;  ///< Lines between the header and the data, such as units.
  Index skip_footer = 0;        ///< Lines below the table, without the blank ones at the end.
  /// Further cells that mean a missing value, beside empty ones, NA, NaN and their like.
  std::vector<std::string> missing = {};
  std::optional<double> fill_value = std::nullopt;  ///< For missing values. By default NaN.
  /// Takes a row of empty cells for one of missing values, instead of leaving it out.
  bool keep_blank_rows = false;
};

/// Reads a table as a matrix, with the default cut along `options.split`. Each rank parses its own
/// part of the file. Without a dtype, integers give int64, and any other number or a NaN float64.
DNDarray load_csv(const std::string& path, const LoadOptions& options = {},
                  const CsvOptions& csv = {});

/// The names of the columns that `load_csv` would read. None if the table has no header.
std::vector<std::string> load_csv_header(const std::string& path, const CsvOptions& csv = {},
                                         const Communicator& comm = {});

/// Writes a real matrix, or a vector as one column, with the fewest digits that keep each value.
void save_csv(const DNDarray& array, const std::string& path, const CsvOptions& csv = {});

}  // namespace hearth::io
