#pragma once

#include <cmath>
#include <hearth/io/csv.hpp>

#include "support/scratch.hpp"
#include "support/testing.hpp"

namespace hearth::test {

inline const double missing = std::nan("");

/// Whether a file of `text` loads as a table of `columns` columns with exactly these values.
inline testing::AssertionResult loads_as(const std::string& text, Index columns,
                                         const Values& expected, const io::CsvOptions& csv = {}) {
  const Scratch scratch;
  try {
    const DNDarray table = io::load_csv(scratch.write("a.csv", text), {.split = 0}, csv);
    if (table.shape(1) == columns) return near(table.tolist<double>(), expected);
    return testing::AssertionFailure() << "the shape is " << to_string(table.shape());
  } catch (const IOError& error) {
    return testing::AssertionFailure() << error.what();
  }
}

/// Whether loading it is an IOError whose message holds `cause`.
inline testing::AssertionResult is_refused(const std::string& text, const std::string& cause,
                                           const io::CsvOptions& csv = {},
                                           std::optional<DType> dtype = std::nullopt) {
  const Scratch scratch;
  const std::string path = scratch.write("a.csv", text);
  return throws<IOError>(cause, [&] { io::load_csv(path, {.split = 0, .dtype = dtype}, csv); });
}

}  // namespace hearth::test
