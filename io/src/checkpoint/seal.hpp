#pragma once

// The text at the start of a checkpoint, in the block that HDF5 leaves to its users. It covers
// HDF5's own structures too, so that library never sees a damaged file.

#include "files/file_task.hpp"

namespace hearth::detail {

inline constexpr Index seal_bytes = 512;

/// Writes the seal of the file at `path`, which is otherwise complete. Collective.
void write_seal(const FileTask& task, const std::string& path);

/// Throws an IOError unless the task's file is as it was sealed. Returns the seal. Collective.
std::string verify_seal(const FileTask& task);

/// Without a look at the rest of the file. Not collective.
std::string read_seal(const std::string& path);

}  // namespace hearth::detail
