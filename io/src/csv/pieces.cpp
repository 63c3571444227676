#include "csv/pieces.hpp"

#include <algorithm>
#include <cstring>

#include "backend/cpu/threads.hpp"

namespace hearth::detail::csv {
namespace {

std::vector<Span> gather_spans(const Communicator& comm, std::vector<Span>& own) {
  constexpr Index fields = sizeof(Span) / sizeof(Index);
  const Tensor all =
      comm.allgatherv(Tensor::from_memory(own.data(), {std::ssize(own), fields}, int64));
  std::vector<Span> spans(all.shape(0));
  std::memcpy(static_cast<void*>(spans.data()), all.raw_data(), all.nbytes());
  return spans;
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
  const Partition shares({layout.end - layout.data.offset}, 0, comm.size());
  const auto boundary = [&](Index piece) {
    return shares.offset(comm.rank()) + shares.count(comm.rank()) * piece / count;
  };

  std::vector<Span> own(count);
  task.together([&] {
    for_each_piece(count,
                   [&](int i) { own[i] = make_span(file, layout, boundary(i), boundary(i + 1)); });
  });
  std::vector<Span> spans = gather_spans(comm, own);
  if (std::ranges::any_of(spans, &Span::ends_inside_quotes)) {
    task.together(
        [&] { for_each_piece(count, [&](int i) { scan_from_inside(file, layout, own[i]); }); });
    spans = gather_spans(comm, own);
  }

  Index first = count;
  comm.exscan(Tensor::from_memory(&first, {}, int64));
  std::vector<Piece> pieces;
  task.together([&] { pieces = follow_chain(file, layout, spans); });
  return {pieces.begin() + first, pieces.begin() + first + count};
}

}  // namespace hearth::detail::csv
