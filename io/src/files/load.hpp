#pragma once

// From a stored array of any format to each rank's shard.

#include <hearth/io/load_options.hpp>
#include <memory>

#include "files/file_task.hpp"
#include "files/stored_array.hpp"

namespace hearth::detail {

using OpenArray = std::function<std::unique_ptr<StoredArray>()>;

/// Opens an array on every rank, and reads each rank's part of it. Collective.
DNDarray load_array(const FileTask& task, const OpenArray& open, const io::LoadOptions& options);

/// The slab as a new tensor on the host.
Tensor read_slab(StoredArray& stored, const Slab& slab);

}  // namespace hearth::detail
