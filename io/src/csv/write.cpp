// A row's place in the file depends on the text before it. So the ranks take turns of a few rows
// each: all format theirs, learn the others' lengths, and write. Memory stays that of one turn.

#include <algorithm>
#include <charconv>
#include <numeric>

#include "array/layout.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "csv/cells.hpp"
#include "csv/numbers.hpp"
#include "csv/options.hpp"
#include "csv/pieces.hpp"
#include "files/save.hpp"

namespace hearth::detail::csv {
namespace {

constexpr Index cells_per_turn = Index{1} << 19;
constexpr Index most_cell_bytes = 32;

struct Style {
  char separator;
  char decimal;
};

/// Whether a reader could take the digits after `mark` for thousands, as in 1,234.
bool may_group(const char* first, const char* mark, const char* last) {
  if (*first == '-') ++first;
  return last - mark == 4 && mark - first <= 3 && *first != '0' &&
         std::all_of(mark + 1, last, is_digit);
}

template <class T>
char* put_number(char* at, T value, const Style& style) {
  char* last = std::to_chars(at, at + most_cell_bytes, value).ptr;
  if constexpr (std::is_floating_point_v<T>) {
    if (value != value) return std::copy_n("nan", 3, at);
    char* mark = std::find_if(at, last, [](char c) { return c == '.' || c == 'e' || c == 'i'; });
    if (mark == last) last = std::copy_n(".0", 2, last);  // So that it loads as a float.
    if (*mark != '.') return last;
    *mark = style.decimal;
    if ((style.decimal == ',' || style.separator == ';') && may_group(at, mark, last))
      *last++ = '0';
  }
  return last;
}

template <class T>
void put_rows(const T* values, Index rows, Index columns, const Style& style, std::string& text) {
  text.resize(rows * columns * most_cell_bytes);
  char* at = text.data();
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      at = put_number(at, *values++, style);
      *at++ = column + 1 < columns ? style.separator : '\n';
    }
  }
  text.resize(at - text.data());
}

/// One of four dtypes that hold all others.
DType printed_dtype(DType dtype) {
  if (is_floating(dtype)) return compute_dtype(dtype);
  return dtype == uint64 ? uint64 : int64;
}

/// In pieces, one from each thread.
std::vector<std::string> format_rows(const Tensor& block, Index columns, const Style& style) {
  const Tensor values = block.to(cpu).astype(printed_dtype(block.dtype()));
  const Index rows = values.size() / columns;
  const int count = host::threads_for(values.size());
  std::vector<std::string> texts(count);
  dispatch_among<std::int64_t, std::uint64_t, float, double>(
      "save_csv", values.dtype(), [&]<class T>() {
        const T* data = values.data<T>();
        for_each_piece(count, [&](int i) {
          const Index first = rows * i / count;
          put_rows(data + first * columns, rows * (i + 1) / count - first, columns, style,
                   texts[i]);
        });
      });
  return texts;
}

Index count_columns(const DNDarray& array, const io::CsvOptions& options) {
  if (is_complex(array.dtype())) {
    fail<TypeError>("save_csv: CSV has no complex numbers; save the real and imaginary parts");
  }
  if (array.ndim() > 2) {
    fail<ValueError>("save_csv: a table has two axes, got shape {}; reshape it first",
                     array.shape());
  }
  const Index columns = array.ndim() == 2 ? array.shape(1) : 1;
  if (columns == 0) fail<ValueError>("save_csv: the shape {} has no columns", array.shape());
  if ((options.header == true || !options.columns.empty()) &&
      std::ssize(options.columns) != columns) {
    fail<ValueError>("save_csv: columns has {} names, but the array has {} columns",
                     options.columns.size(), columns);
  }
  if (!options.column_indices.empty()) {
    fail<ValueError>("save_csv: column_indices is for loading; index the array instead");
  }
  return columns;
}

Style style_of(const io::CsvOptions& options) {
  const char decimal = options.decimal.value_or('.');
  const char separator = options.separator.value_or(decimal == ',' ? ';' : ',');
  if (separator == decimal) fail<ValueError>("save_csv: separator and decimal are both a comma");
  return {separator, decimal};
}

std::string header_line(const std::vector<std::string>& names, char separator) {
  std::string line;
  for (const std::string& name : names) line += cell_for_name(name) + separator;
  if (!line.empty()) line.back() = '\n';
  return line;
}

Index write_text(const OutputFile& file, Index offset, const std::string& text) {
  if (!text.empty()) {
    file.write(offset, reinterpret_cast<const std::byte*>(text.data()), std::ssize(text));
  }
  return offset + std::ssize(text);
}

/// Writes from `offset` on. Collective.
void write_rows(const FileTask& task, const OutputFile& file, Index offset, const DNDarray& array,
                Index columns, const Style& style) {
  const Communicator& comm = task.comm;
  const Index rows_per_turn = ceil_div(cells_per_turn, columns) * comm.size();
  for (Index first = 0; first < array.shape(0); first += rows_per_turn) {
    Shape shape = array.shape();
    shape[0] = std::min(rows_per_turn, array.shape(0) - first);
    const Partition turn(shape, 0, comm.size());
    const Placement placement = [&](int rank) {
      Block block = placement_of(turn)(rank);
      block.origin[0] += first;
      return block;
    };
    const Tensor block =
        Tensor::empty(turn.local_shape(comm.rank()), {array.dtype(), array.device()});
    fetch_block(array, block, placement);

    std::vector<std::string> texts;
    task.together([&] { texts = format_rows(block, columns, style); });
    Index bytes = 0;
    for (const std::string& text : texts) bytes += std::ssize(text);
    const Counts lengths = comm.allgather(Tensor::full({}, bytes, {int64, cpu})).tolist<Index>();
    task.together([&] {
      Index at = std::accumulate(lengths.begin(), lengths.begin() + comm.rank(), offset);
      for (const std::string& text : texts) at = write_text(file, at, text);
    });
    offset = std::accumulate(lengths.begin(), lengths.end(), offset);
  }
}

}  // namespace
}  // namespace hearth::detail::csv

namespace hearth::io {

void save_csv(const DNDarray& array, const std::string& path, const CsvOptions& csv) {
  using namespace detail::csv;
  const Communicator& comm = array.comm();
  const detail::FileTask task{"save_csv", path, comm};
  check_options(
      task, csv,
      fmt::format("{} {} {} {}", path, array.dtype(), array.shape(), array.split().value_or(-1)));
  const Index columns = count_columns(array, csv);
  const Style style = style_of(csv);
  const std::string header = header_line(csv.columns, style.separator);

  const auto start = [&](const std::string& draft, bool /*is_empty*/) {
    if (!header.empty()) detail::write_header(draft, header);
  };
  const auto fill = [&](const detail::SharedDraft& draft) {
    std::optional<detail::OutputFile> file;
    task.together([&] { file.emplace(draft.path); });
    const DNDarray plain(array.local().detach(), array.partition(), comm);
    write_rows(task, *file, std::ssize(header), plain.ndim() == 0 ? plain.reshape({1}) : plain,
               columns, style);
    task.together([&] { file->close(draft.must_sync); });
  };
  save_through_draft(task, {.bytes = std::ssize(header), .start = start, .fill = fill});
}

}  // namespace hearth::io
