// The data is first cut into spans of whole lines. A line may start inside quotes, which only the
// text before it can tell. So each span reports how it ends from either start, and every rank then
// follows the chain.

#include "csv/pieces.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/cpu/threads.hpp"
#include "base/check.hpp"
#include "csv/cells.hpp"

namespace hearth::detail::csv {
namespace {

constexpr Index none = -1;
constexpr Index opened_earlier = -2;

struct Scan {
  Index first_row = none;   ///< The offset at which one starts.
  Index open_quote = none;  ///< The offset of the one that is open at the end.
  Index lines = 0;
};

/// It travels as a row of int64.
struct Span {
  Index begin = 0;
  Index end = 0;
  Scan from_outside;
  Scan from_inside;
};

Scan scan(const TextFile& file, const Span& span, const Splitter& splitter, bool starts_inside) {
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
      if (splitter.opens_cell(quote, window.begin())) result.open_quote = window.offset_of(quote);
      at = quote;
    }
  }
  return result;
}

std::vector<Span> gather_spans(const Communicator& comm, std::vector<Span>& own) {
  constexpr Index fields = sizeof(Span) / sizeof(Index);
  const Tensor all =
      comm.allgatherv(Tensor::from_memory(own.data(), {std::ssize(own), fields}, int64));
  std::vector<Span> spans(all.shape(0));
  std::memcpy(static_cast<void*>(spans.data()), all.raw_data(), all.nbytes());
  return spans;
}

/// The pieces of all ranks.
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
  for (auto piece = pieces.rbegin(); piece != pieces.rend(); ++piece) {
    if (piece->begin == none) piece->begin = end;
    piece->end = std::exchange(end, piece->begin);
    // Each cell takes a byte at least, so blank lines cannot inflate what is allocated.
    piece->most_rows = std::min(piece->most_rows, (piece->end - piece->begin + 1) / layout.width);
  }
  return pieces;
}

}  // namespace

void for_each_piece(int count, const std::function<void(int)>& work) {
  std::vector<std::exception_ptr> errors(count);
  host::parallel(count, [&](int piece) {
    try {
      work(piece);
    } catch (...) {
      errors[piece] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

std::vector<Piece> cut_into_pieces(const FileTask& task, const TextFile& file, const Layout& layout,
                                   int count) {
  const Communicator& comm = task.comm;
  const Splitter splitter(layout.separator);
  const Partition shares({layout.end - layout.data.offset}, 0, comm.size());
  const auto boundary = [&](Index piece) {
    const Index offset = shares.offset(comm.rank()) + shares.count(comm.rank()) * piece / count;
    return offset == 0 ? layout.data.offset
                       : file.next_line_start(layout.data.offset + offset, layout.end);
  };

  std::vector<Span> own(count);
  task.together([&] {
    for_each_piece(count, [&](int i) {
      own[i].begin = boundary(i);
      own[i].end = boundary(i + 1);
      own[i].from_outside = scan(file, own[i], splitter, false);
    });
  });
  std::vector<Span> spans = gather_spans(comm, own);
  if (std::ranges::any_of(spans, [](const Span& s) { return s.from_outside.open_quote != none; })) {
    task.together([&] {
      for_each_piece(count,
                     [&](int i) { own[i].from_inside = scan(file, own[i], splitter, true); });
    });
    spans = gather_spans(comm, own);
  }

  Index first = count;
  comm.exscan(Tensor::from_memory(&first, {}, int64));
  std::vector<Piece> pieces;
  task.together([&] { pieces = follow_chain(file, layout, spans); });
  return {pieces.begin() + first, pieces.begin() + first + count};
}

}  // namespace hearth::detail::csv
