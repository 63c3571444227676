#include "csv/spans.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/check.hpp"
#include "csv/cells.hpp"

namespace hearth::detail::csv {
namespace {

constexpr Index none = Scan::none;
constexpr Index opened_earlier = Scan::opened_earlier;

/// Whether `quote` lies in a comment. No other quote lies between `from` and it.
bool is_in_comment(const char* quote, const char* from, bool starts_row) {
  while (quote > from && !is_line_end(quote[-1])) --quote;
  return (quote > from || starts_row) && is_comment(quote);
}

Scan scan(const TextFile& file, const Span& span, const Layout& layout, bool starts_inside) {
  const Splitter splitter(layout.separator);
  Scan result{starts_inside ? none : span.begin, starts_inside ? opened_earlier : none};
  for (LineWindow window(file, span.begin, span.end); window.advance();) {
    const char* end = window.end();
    result.lines += count_line_ends({window.begin(), end});
    for (const char* at = window.begin(); at < end; ++at) {
      if (result.open_quote != none) {
        at = closing_quote(at, end);
        if (at == nullptr) break;
        result.open_quote = none;
        continue;
      }
      const auto* quote = static_cast<const char*>(std::memchr(at, '"', end - at));
      if (result.first_row == none) {
        const char* stop = quote == nullptr ? end : quote;
        const char* found = std::find_if(at, stop, is_line_end);
        if (found != stop) result.first_row = window.offset_of(after_line_end(found, end));
      }
      if (quote == nullptr) break;
      if (layout.has_comments && is_in_comment(quote, at, at == window.begin())) {
        at = std::find_if(quote, end, is_line_end) - 1;
        continue;
      }
      if (splitter.opens_cell(quote, window.begin())) result.open_quote = window.offset_of(quote);
      at = quote;
    }
  }
  return result;
}

}  // namespace

Span make_span(const TextFile& file, const Layout& layout, Index from, Index to) {
  const Index first = layout.data.offset;
  const auto line_start = [&](Index byte) {
    return byte == 0 ? first : file.next_line_start(first + byte, layout.end);
  };
  Span span{line_start(from), line_start(to)};
  span.from_outside = scan(file, span, layout, false);
  return span;
}

void scan_from_inside(const TextFile& file, const Layout& layout, Span& span) {
  span.from_inside = scan(file, span, layout, true);
}

std::vector<Piece> follow_chain(const TextFile& file, const Layout& layout,
                                const std::vector<Span>& spans) {
  std::vector<Piece> pieces;
  Index line = layout.data.line;
  Index open_quote = none;
  Place before_quote;
  for (const Span& span : spans) {
    const Scan& scan = open_quote == none ? span.from_outside : span.from_inside;
    const Place anchor{span.begin, line};
    if (scan.open_quote != opened_earlier) {
      open_quote = scan.open_quote;
      before_quote = anchor;
    }
    pieces.push_back({anchor, scan.first_row, 0, scan.lines + 1});
    line += scan.lines;
  }
  if (open_quote != none) {
    fail<IOError>("line {}: a quote opens a cell, and is never closed",
                  file.line_at(open_quote, before_quote));
  }
  Index end = layout.end;
  for (Index i = std::ssize(pieces) - 1; i >= 0; --i) {
    Piece& piece = pieces[i];
    if (piece.begin == none) piece.begin = end;
    piece.end = std::exchange(end, piece.begin);
    // Each cell takes a byte at least, so blank lines cannot inflate what is allocated.
    piece.most_rows = std::min(piece.most_rows, (piece.end - piece.begin + 1) / layout.width);
  }
  return pieces;
}

}  // namespace hearth::detail::csv
