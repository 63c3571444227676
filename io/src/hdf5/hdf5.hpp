#pragma once

#include <hearth/io/hdf5.hpp>

#include "files/entries.hpp"

namespace hearth::detail::hdf5 {

/// The datasets as they are stored.
std::unique_ptr<Container> open_container(const std::string& path);

/// The datasets that hold values, so not those that only stand for a netCDF dimension.
std::vector<std::string> variable_names(const std::string& path);

/// A dataset as the tool that wrote it means it, or without a name the only one. `wanted` is the
/// dtype that the values will be given, if not their own.
std::unique_ptr<StoredArray> open_variable(const std::string& path, const std::string& name,
                                           std::optional<DType> wanted);

/// Collective.
void save(const FileTask& task, const NamedArray& array, const io::SaveOptions& options);
void save(const FileTask& task, const std::vector<NamedArray>& arrays, io::SaveMode mode);

}  // namespace hearth::detail::hdf5
