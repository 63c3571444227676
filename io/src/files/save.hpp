#pragma once

// What the writers of all formats share that store an array as one block in row order.

#include <hearth/core/dndarray.hpp>
#include <vector>

#include "files/file_task.hpp"

namespace hearth::detail {

/// Writes all but the arrays' elements to the file at `path`, which is empty or else a copy of the
/// one that is appended to. Returns the offset of each array's block.
using LayOut = std::function<std::vector<Index>(const std::string& path, bool is_empty)>;

/// Rank 0 lays out a draft of the file, each rank writes its part of each array into it, and the
/// draft then replaces the file. `names` tells the arrays apart, and must be the same on all ranks.
/// Collective.
void save_arrays(const FileTask& task, const std::vector<DNDarray>& arrays,
                 const std::string& names, bool append, const LayOut& lay_out);

}  // namespace hearth::detail
