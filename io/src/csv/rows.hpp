#pragma once

#include <array>

#include "csv/spans.hpp"

namespace hearth::detail::csv {

struct Table {
  const TextFile& file;
  const Layout& layout;
  const io::CsvOptions& options;
};

/// A cell, kept for a message.
struct Sighting {
  Index offset = 0;
  Index column = 0;
  std::string text;
};

/// How a piece uses the point, or the comma.
struct MarkUse {
  std::optional<Sighting> first;
  bool is_surely_decimal = false;
};

/// Why a dtype that was only tried will not do. Later ones outweigh earlier ones.
enum class Misfit : std::uint8_t { none, range, fraction };

/// A row of bare separators that was left out.
struct EmptyRow {
  Index offset = 0;
  Index rows_before = 0;  ///< In its piece.
};

struct ParsedPiece {
  Index rows = 0;
  std::optional<EmptyRow> empty_row;  ///< The first.
  Misfit misfit = Misfit::none;
  std::array<MarkUse, 2> marks;  ///< The point and the comma, unless the options name one.
};

/// Parses rows into `out`, which has room for `piece.most_rows`. A cell that `dtype` cannot hold is
/// an IOError, or if `is_trial` ends the work with a misfit. `dtype` is real.
ParsedPiece parse_piece(const Table& table, const Piece& piece, DType dtype, bool is_trial,
                        void* out);

/// Throws an IOError that reads `line 5, column 3 ("mass"): "x" ` and then `complaint`.
[[noreturn]] void fail_at_cell(const Table& table, const Piece& piece, const Sighting& cell,
                               const std::string& complaint);

}  // namespace hearth::detail::csv
