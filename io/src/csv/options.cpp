#include "csv/options.hpp"

#include "base/check.hpp"
#include "csv/cells.hpp"

namespace hearth::detail::csv {
namespace {

bool is_one_of(char c, std::string_view allowed) { return allowed.find(c) != std::string::npos; }

void check_marks(const char* op, const io::CsvOptions& options) {
  if (options.separator && !can_separate(*options.separator)) {
    fail<ValueError>("{}: {} cannot be the separator; use a tab, a space or a sign such as , ; |",
                     op, shown({&*options.separator, 1}));
  }
  if (options.decimal && !is_one_of(*options.decimal, ".,")) {
    fail<ValueError>("{}: decimal must be a point or a comma", op);
  }
  if (options.thousands && !is_one_of(*options.thousands, ".,' ")) {
    fail<ValueError>("{}: thousands must be a point, a comma, an apostrophe or a space", op);
  }
  if (options.thousands && options.thousands == options.decimal) {
    fail<ValueError>("{}: decimal and thousands are both '{}'", op, *options.decimal);
  }
}

void check_selection(const char* op, const io::CsvOptions& options) {
  if (!options.columns.empty() && !options.column_indices.empty()) {
    fail<ValueError>("{}: give columns or column_indices, not both", op);
  }
  if (!options.columns.empty() && options.header == false) {
    fail<ValueError>("{}: columns are names in a header, but header is false; use column_indices",
                     op);
  }
  if (options.skip_rows < 0 && options.skip_rows) {
    fail<ValueError>("{}: skip_rows cannot be negative", op);
  }
  if (options.skip_after_header < 0 || options.skip_footer < 0) {
    fail<ValueError>("{}: skip_after_header and skip_footer cannot be negative", op);
  }
}

std::string describe(const io::CsvOptions& options) {
  std::string text = fmt::format(
      "{}{}{} {} {} {} {} {} {} {}", options.separator.value_or('0'), options.decimal.value_or('0'),
      options.thousands.value_or('0'), options.header ? int{*options.header} : -1,
      options.skip_rows.value_or(-1), options.skip_after_header, options.skip_footer,
      options.fill_value.has_value(), options.fill_value.value_or(0), options.keep_blank_rows);
  for (const std::string& name : options.columns) text += "\ncolumn " + name;
  for (const Index index : options.column_indices) text += fmt::format("\nindex {}", index);
  for (const std::string& word : options.missing) text += "\nmissing " + word;
  return text;
}

}  // namespace

void check_options(const FileTask& task, const io::CsvOptions& options,
                   const std::string& subject) {
  task.check_same(subject + describe(options),
                  "rank 0 has other arguments; to work on a file of its own, a rank needs "
                  "Communicator::self()");
  check_marks(task.op, options);
  check_selection(task.op, options);
}

}  // namespace hearth::detail::csv
