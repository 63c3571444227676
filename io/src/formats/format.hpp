#pragma once

// Telling the formats apart. Nothing here involves other ranks.

#include <hearth/core/dtype.hpp>
#include <optional>

#include "files/stored_array.hpp"

namespace hearth::detail {

/// netCDF-4 and MATLAB 7.3 are HDF5.
enum class Format : std::uint8_t { hdf5, npy, safetensors, idx, csv };

const char* format_name(Format format);

/// By the content. A file of no such format is an IOError, which says what it is if it can.
Format detect_format(const std::string& path);

/// In lower case, with its dot.
std::string extension_of(const std::string& path);
/// What files with the path's extension usually are.
std::optional<Format> format_of_extension(const std::string& path);

/// Refuses a name where the format has none.
void check_unnamed(Format format, const std::string& name);

/// An array of a binary file, or without a name its only one. `wanted` is the dtype that the values
/// will be given, if not their own.
std::unique_ptr<StoredArray> open_array(const std::string& path, const std::string& name,
                                        std::optional<DType> wanted);

}  // namespace hearth::detail
