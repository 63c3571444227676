#include "csv/rows.hpp"

#include "base/dispatch.hpp"
#include "csv/cells.hpp"
#include "csv/plain_cells.hpp"

namespace hearth::detail::csv {
namespace {

constexpr Index unused = -1;

/// Thrown to end a trial.
struct TrialFailed {
  Misfit misfit;
};

class PieceParser {
 public:
  PieceParser(const Table& table, const Piece& piece, bool is_trial)
      : table_(table),
        layout_(table.layout),
        piece_(piece),
        is_trial_(is_trial),
        splitter_(layout_.separator),
        notation_(table.options),
        window_(table.file, piece.begin, piece.end),
        slots_(layout_.width, unused) {
    for (Index i = 0; i < std::ssize(layout_.chosen); ++i) slots_[layout_.chosen[i]] = i;
    if (layout_.separator != ' ' && !notation_.lists_numbers()) {
      while (run_length_ + 1 < layout_.width && slots_[run_length_] == run_length_) ++run_length_;
    }
    if (notation_.decimal()) trust_mark(*notation_.decimal());
  }

  template <class T>
  ParsedPiece parse(T* out) {
    const Index columns = std::ssize(layout_.chosen);
    // A row is stored as it is read, so one beyond the room must be seen to be faulty elsewhere.
    const auto spare = std::make_unique<T[]>(columns);
    for (const char* at = window_.begin(); window_.advance(at);) {
      for (at = window_.begin(); at < window_.end();) {
        if (const char* next = is_digit(*at) ? nullptr : skip_row(at)) {
          at = next;
          continue;
        }
        const bool has_room = result_.rows < piece_.most_rows;
        const char* next = parse_row(at, has_room ? out + result_.rows * columns : spare.get());
        if (next == nullptr) break;
        if (!has_room) fail<IOError>("it changed while it was read");
        ++result_.rows;
        at = next;
      }
      is_unfinished_ = at < window_.end();
    }
    if (is_unfinished_) fail<IOError>("it changed while it was read");
    return std::move(result_);
  }

 private:
  /// Returns the start of the next row if this one is to be left out, or else null.
  const char* skip_row(const char* const row) {
    const char* at = row;
    if (*at == '-') return nullptr;
    if (layout_.has_comments && is_comment(at) && !(layout_.full_width == 1 && is_hashes(at))) {
      return after_line_end(std::find_if(at, window_.end(), is_line_end), window_.end());
    }
    Index cells = 0;
    bool is_quoted = false;
    do {
      const std::optional<Cell> cell = splitter_.take(at, window_.end());
      if (!cell || !cell->text.empty()) return nullptr;
      is_quoted = cell->is_quoted;
      ++cells;
    } while (splitter_.step(at));
    if (cells >= layout_.width) {
      // In a table of one column, "" is how writers tell a missing value from a blank line.
      if (table_.options.keep_blank_rows || (is_quoted && layout_.width == 1)) return nullptr;
      if (cells > 1 && !result_.empty_row)
        result_.empty_row = {window_.offset_of(row), result_.rows};
    }
    return after_line_end(at, window_.end());
  }

  /// Returns the start of the next row, or null if this one runs on beyond the window.
  template <class T>
  const char* parse_row(const char* const row, T* out) {
    const char separator = layout_.separator;
    const Index last = layout_.width - 1;
    const Index* slots = slots_.data();
    const bool checks_list = notation_.lists_numbers();
    const char* at = row;
    const Index taken = take_run(at, run_length_, separator, plain_mark_, out);
    for (Index column = taken;; ++column) {
      const char* stop = nullptr;
      if (slots[column] != unused) {
        while (*at == ' ') ++at;
        stop = take_plain(at, plain_mark_, out[slots[column]]);
        if (checks_list && stop != nullptr && notation_.is_listed({at, stop})) stop = nullptr;
      }
      if (stop != nullptr && *stop == separator && separator != ' ' && column < last) {
        at = stop + 1;
        continue;
      }
      if (stop == nullptr || (*stop != separator && !is_line_end(*stop))) {
        stop = parse_cell(row, at, column, out);
        if (stop == nullptr) return nullptr;
      }
      at = stop;
      if (column == last)
        return is_line_end(*at) ? after_line_end(at, window_.end()) : end_row(row, at);
      if (!splitter_.step(at)) fail_width(row);
    }
  }

  /// Passes over the empty cells that may follow the last column.
  const char* end_row(const char* row, const char* at) const {
    while (splitter_.step(at)) {
      const std::optional<Cell> cell = splitter_.take(at, window_.end());
      if (!cell || !cell->text.empty()) fail_width(row);
    }
    return after_line_end(at, window_.end());
  }

  /// Any cell. Returns its end, or null if it runs on beyond the window.
  template <class T>
  [[gnu::noinline]] const char* parse_cell(const char* row, const char* at, Index column, T* out) {
    const char* start = at;
    const std::optional<Cell> cell = splitter_.take(at, window_.end());
    if (!cell) return nullptr;
    current_ = {row, start, column, cell->text};
    if (cell->is_runaway) fail_here("starts with a quote that is not closed at the end of a cell");
    if (slots_[column] == unused) return at;

    T& value = out[slots_[column]];
    const std::string_view text = cell->text;
    if (notation_.is_missing(text)) {
      value = missing_value<T>();
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it stops at the cell's end.
    } else if (take_plain(text.data(), plain_mark_, value) != text.data() + text.size()) {
      if (!notation_.parse(text, number_)) fail_no_number();
      if (number_.mark != '\0' && !notation_.decimal()) note_mark();
      value = convert<T>();
    }
    return at;
  }

  template <class T>
  T missing_value() const {
    const double fill = table_.options.fill_value.value_or(std::nan(""));
    if constexpr (std::is_integral_v<T>) {
      if (fill == std::trunc(fill) && std::abs(fill) < 0x1p100 &&
          holds<T>(static_cast<__int128_t>(fill))) {
        return static_cast<T>(fill);
      }
      fail_to_fit(Misfit::fraction, "is a missing value", dtype_of<T>,
                  "set a fill_value that it can, or a floating dtype");
    } else {
      return static_cast<T>(static_cast<Wide<T>>(fill));
    }
  }

  template <class T>
  T convert() const {
    if constexpr (std::is_integral_v<T>) {
      const std::optional<__int128_t> whole = number_.whole();
      if (!whole || (is_trial_ && !number_.is_written_as_integer)) {
        fail_to_fit(Misfit::fraction, "is no integer", dtype_of<T>, "set a floating dtype");
      }
      if (!holds<T>(*whole)) fail_out_of_range(dtype_of<T>);
      return static_cast<T>(*whole);
    } else {
      const auto value = static_cast<T>(number_.rounded<Wide<T>>());
      const auto wide = static_cast<Wide<T>>(value);
      if (std::isinf(wide) && !number_.is_infinite) fail_out_of_range(dtype_of<T>);
      if (is_trial_ && number_.is_written_as_integer) check_exact(wide);
      return value;
    }
  }

  /// Nobody asked for float64, so it must not round an identifier.
  void check_exact(double value) const {
    const std::string digits = number_.digits + std::string(number_.exponent, '0');
    if (value == 0 || fmt::format("{:.0f}", std::abs(value)) == digits) return;
    fail_here(
        "would be rounded in float64, and no integer dtype holds all the cells; load it apart with "
        "columns, or set dtype to accept that");
  }

  void note_mark() {
    MarkUse& use = result_.marks[number_.mark == '.' ? 0 : 1];
    if (!use.first) use.first = sighting();
    // Where points group thousands, commas are decimal, and so files are separated by semicolons.
    if (!number_.mark_may_group || (number_.mark == '.' && layout_.separator != ';')) {
      use.is_surely_decimal = true;
      trust_mark(number_.mark);
    }
  }

  void trust_mark(char mark) {
    if (mark != layout_.separator) plain_mark_ = static_cast<unsigned char>(mark);
  }

  Sighting sighting() const {
    return {window_.offset_of(current_.start), current_.column, std::string(current_.text)};
  }

  [[noreturn]] void fail_here(const std::string& complaint) const {
    fail_at_cell(table_, piece_, sighting(), complaint);
  }

  [[noreturn]] void fail_to_fit(Misfit misfit, const char* what, DType dtype,
                                const char* remedy) const {
    if (is_trial_ && is_integer(dtype)) throw TrialFailed{misfit};
    fail_here(fmt::format("{}, which {} cannot hold; {}", what, dtype, remedy));
  }

  [[noreturn]] void fail_out_of_range(DType dtype) const {
    fail_to_fit(Misfit::range, "is a value", dtype,
                "set a wider dtype, or list the cell in missing");
  }

  [[noreturn]] void fail_no_number() const {
    const auto [cells, is_whole] = count_cells(current_.row);
    if (is_whole && cells < layout_.width) fail_width(current_.row);
    std::string remedy = remedy_for(current_.text);
    if (window_.offset_of(current_.row) == layout_.data.offset) {
      if (layout_.names.empty()) {
        remedy += "; if the line is a header or a title, set header or skip_rows";
      } else if (!has_number(current_.row)) {
        remedy += "; if the line holds units, set skip_after_header";
      }
    } else if (is_last_row()) {
      remedy += "; if the line is a footer, set skip_footer";
    }
    fail_here("is no number; " + remedy);
  }

  bool has_number(const char* at) const {
    Number number;
    while (const std::optional<Cell> cell = splitter_.take(at, window_.end())) {
      if (notation_.parse(cell->text, number)) return true;
      if (!splitter_.step(at)) break;
    }
    return false;
  }

  bool is_last_row() const {
    return window_.offset_of(current_.row) >= table_.file.start_of_last_lines(1, piece_.begin);
  }

  /// And whether the window holds all of them.
  std::pair<Index, bool> count_cells(const char* at) const {
    Index cells = 1;
    for (; splitter_.take(at, window_.end()); ++cells) {
      if (!splitter_.step(at)) return {cells, true};
    }
    return {cells, false};
  }

  [[noreturn]] void fail_width(const char* row) const {
    const Index cells = count_cells(row).first;
    const char* line_end = std::find_if(row, window_.end(), is_line_end);
    const bool fills_empty_column = cells > layout_.width && cells <= layout_.full_width;
    fail<IOError>(
        "line {}, column {}: the row {} has {} cell{}, but the table has {}, separated by {}; {}",
        table_.file.line_at(window_.offset_of(row), piece_.anchor),
        std::min(cells, layout_.width) + 1, shown({row, line_end}), cells, cells == 1 ? "" : "s",
        layout_.width, shown({&layout_.separator, 1}),
        fills_empty_column ? "to keep columns that start empty, list all in column_indices"
                           : "if that is wrong set separator, and for lines around the table "
                             "skip_rows or skip_footer");
  }

  const Table& table_;
  const Layout& layout_;
  const Piece& piece_;
  bool is_trial_;
  Splitter splitter_;
  Notation notation_;
  LineWindow window_;
  std::vector<Index> slots_;  // For each cell of a row, its column in the result.
  int plain_mark_ = no_mark;  // The decimal mark, once no cell needs to be noted for it.
  Index run_length_ = 0;      // The leading cells that go to the result as they stand.
  bool is_unfinished_ = false;
  struct {
    const char* row;
    const char* start;
    Index column;
    std::string_view text;
  } current_{};
  Number number_;
  ParsedPiece result_;
};

}  // namespace

void fail_at_cell(const Table& table, const Piece& piece, const Sighting& cell,
                  const std::string& complaint) {
  fail<IOError>("line {}, {}: {} {}", table.file.line_at(cell.offset, piece.anchor),
                table.layout.describe_column(cell.column), shown(cell.text), complaint);
}

ParsedPiece parse_piece(const Table& table, const Piece& piece, DType dtype, bool is_trial,
                        void* out) {
  ParsedPiece result;
  try {
    dispatch(dtype, [&]<class T>() {
      if constexpr (std::is_arithmetic_v<T> || sizeof(T) == 2) {
        result = PieceParser(table, piece, is_trial).parse(static_cast<T*>(out));
      }
    });
  } catch (const TrialFailed& failure) {
    result.misfit = failure.misfit;
  }
  return result;
}

}  // namespace hearth::detail::csv
