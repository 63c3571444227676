#pragma once

#include <hearth/io/csv.hpp>

#include "files/file_task.hpp"

namespace hearth::detail::csv {

/// Throws a ValueError for options that make no sense, and an IOError if the ranks' options or
/// their `subject` differ. Collective.
void check_options(const FileTask& task, const io::CsvOptions& options, const std::string& subject);

}  // namespace hearth::detail::csv
