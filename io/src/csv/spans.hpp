#pragma once

// The data is first cut into spans of whole lines. A line may start inside quotes, which only the
// text before it can tell. So each span reports how it ends from either start, and the chain of
// those reports gives the rows' true starts.

#include "csv/layout.hpp"

namespace hearth::detail::csv {

struct Scan {
  static constexpr Index none = -1;
  static constexpr Index opened_earlier = -2;

  Index first_row = none;   ///< The offset at which one starts.
  Index open_quote = none;  ///< The offset of the one that is open at the end.
  Index lines = 0;
};

/// It travels between ranks as a row of int64.
struct Span {
  bool ends_inside_quotes() const { return from_outside.open_quote != Scan::none; }

  Index begin = 0;
  Index end = 0;
  Scan from_outside = {};
  Scan from_inside = {};  ///< Needed only if some span ends inside quotes.
};

/// Whole rows that one thread parses.
struct Piece {
  Place anchor;  ///< At or before `begin`, to count lines from.
  Index begin = 0;
  Index end = 0;
  Index most_rows = 0;
};

/// The lines that start between two bytes of the data, scanned from outside quotes.
Span make_span(const TextFile& file, const Layout& layout, Index from, Index to);
void scan_from_inside(const TextFile& file, const Layout& layout, Span& span);

/// One piece for each of `spans`, which cover the data in order.
std::vector<Piece> follow_chain(const TextFile& file, const Layout& layout,
                                const std::vector<Span>& spans);

}  // namespace hearth::detail::csv
