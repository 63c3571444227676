#pragma once

#include <hearth/io/csv.hpp>

namespace hearth::detail::csv {

/// `load_csv`, with this rank's share cut into `piece_count` pieces; by default one a thread.
DNDarray load(const std::string& path, const io::LoadOptions& options, const io::CsvOptions& csv,
              std::optional<int> piece_count);

}  // namespace hearth::detail::csv
