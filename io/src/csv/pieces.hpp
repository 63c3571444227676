#pragma once

#include "csv/spans.hpp"
#include "files/file_task.hpp"

namespace hearth::detail::csv {

/// Cuts the data evenly by bytes over the ranks, and this rank's share into `count` pieces, which
/// it returns. No cut falls inside quotes. Collective.
std::vector<Piece> cut_into_pieces(const FileTask& task, const TextFile& file, const Layout& layout,
                                   int count);

/// Calls `work` for 0 to `count` - 1 on the rank's threads, and then throws the first one's error.
void for_each_piece(int count, const std::function<void(int)>& work);

}  // namespace hearth::detail::csv
