#pragma once

#include "csv/sample.hpp"

namespace hearth::detail::csv {

/// The row of a sample at which the table starts, below any titles.
struct TableStart {
  Index row = 0;
  bool is_header = false;
  bool may_be_header = false;  ///< It is taken for data, but pandas writes such a header.
};

/// Throws an IOError where the rows allow two readings. The sample has a row at least.
TableStart find_table_start(const Sample& sample, const io::CsvOptions& options);

/// The positions of the cells that are `name`, or failing that, are so in another letter case.
std::vector<Index> find_name(const std::vector<std::string>& cells, const std::string& name);

}  // namespace hearth::detail::csv
