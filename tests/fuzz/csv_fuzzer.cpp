// The first byte of the input picks options. The rest is parsed whole and in pieces, which must
// agree, and is also tried as one number by the short cuts and by the general way.

#include <cstring>

#include "backend/cpu/simd.hpp"
#include "csv/plain_cells.hpp"
#include "csv/rows.hpp"
#include "stored_input.hpp"

namespace {

using namespace hearth;
using namespace hearth::detail::csv;

io::CsvOptions options_from(unsigned bits) {
  io::CsvOptions options;
  if ((bits & 1U) != 0) options.column_indices = {0};
  if ((bits & 2U) != 0) options.decimal = ',';
  if ((bits & 4U) != 0) options.thousands = ' ';
  if ((bits & 8U) != 0) options.skip_footer = options.skip_after_header = 1;
  if ((bits & 16U) != 0) options.keep_blank_rows = true;
  if ((bits & 32U) != 0) options.missing = {"-9"};
  return options;
}

/// The bytes of the values, or the error.
std::string parse(const Table& table, DType dtype, Index count) {
  const Layout& layout = table.layout;
  const Index bytes = layout.end - layout.data.offset;
  const Index row_bytes = std::ssize(layout.chosen) * itemsize(dtype);
  std::vector<Span> spans;
  for (Index i = 0; i < count; ++i) {
    spans.push_back(make_span(table.file, layout, bytes * i / count, bytes * (i + 1) / count));
    scan_from_inside(table.file, layout, spans.back());
  }
  std::string all;
  try {
    for (const Piece& piece : follow_chain(table.file, layout, spans)) {
      std::vector<char> values(piece.most_rows * row_bytes);
      const Index rows = parse_piece(table, piece, dtype, false, values.data()).rows;
      all.append(values.begin(), values.begin() + rows * row_bytes);
    }
  } catch (const IOError& error) {
    if (std::strcmp(error.what(), "it changed while it was read") == 0) std::abort();
    return error.what();
  }
  return all;
}

template <class T>
void compare_number(std::string text) {
  text.append(sizeof(std::uint64_t) + 1, '\n');
  T value = 0;
  const char* end = take_plain_float(text.data(), '.', value);
  if (end == nullptr) return;
  Number number;
  if (!Notation({}).parse({text.c_str(), end}, number) || number.rounded<T>() != value) {
    std::abort();
  }
}

template <class T>
void compare_short_number([[maybe_unused]] std::string text) {
#ifdef __x86_64__
  if (detail::host::best_vector_bytes() < 32) return;
  text.append(16, ',');
  T in_vector = 0;
  T by_words = 0;
  const char* end = text.data();
  if (take_short_run(end, 1, ',', '.', &in_vector) == 0) return;
  if (take_plain(text.data(), '.', by_words) != end - 1 || in_vector != by_words ||
      std::signbit(in_vector) != std::signbit(by_words)) {
    std::abort();
  }
#endif
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  compare_number<float>({data + 1, data + size});
  compare_number<double>({data + 1, data + size});
  compare_short_number<float>({data + 1, data + size});
  compare_short_number<double>({data + 1, data + size});
  compare_short_number<std::int32_t>({data + 1, data + size});
  return fuzz::with_file(data + 1, size - 1, [&](const std::string& path) {
    constexpr DType dtypes[] = {float64, float32, int64, float16};
    const DType dtype = dtypes[data[0] >> 6U];
    const io::CsvOptions options = options_from(data[0]);
    const TextFile file(path);
    const Layout layout = find_layout(file, options);
    const Table table{file, layout, options};
    if (parse(table, dtype, 1) != parse(table, dtype, 4)) std::abort();
  });
}
