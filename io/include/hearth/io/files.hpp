#pragma once

// Loading and saving in any format. All of these are collective, and a file that cannot be read or
// written is an IOError on all ranks. A save that fails leaves an existing file as it was.

#include <concepts>
#include <hearth/io/hdf5.hpp>
#include <string>
#include <vector>

namespace hearth::io {

/// Reads the only array of a file, whose content tells the format: HDF5, netCDF-4, NPY,
/// safetensors, IDX or CSV. The NPY files of a folder are joined along axis 0.
DNDarray load(const std::string& path, const LoadOptions& options = {});

/// Reads one array of an HDF5, netCDF-4 or safetensors file, or joins it from a folder of them. A
/// netCDF variable is unpacked by its scale and offset, with NaN where a value is missing.
DNDarray load(const std::string& path, const std::string& name, const LoadOptions& options);
// Not a default argument, with which g++ would read options such as {.split = 0} as a name.
template <std::convertible_to<std::string> Name>
DNDarray load(const std::string& path, const Name& name) {
  return load(path, name, LoadOptions());
}

struct JoinOptions {
  std::string name = {};  ///< The array to take from each file, where they hold several.
  int axis = 0;
  bool stack = false;  ///< Whether `axis` is a new one, with an entry for each file.
};

/// Reads binary files as one array, in the order given. A folder stands for its files, as in
/// `load`. `options` refer to the joined array, and a rank reads only the files that hold its part.
DNDarray load_joined(const std::vector<std::string>& paths, const LoadOptions& options = {},
                     const JoinOptions& join = {});

/// Reads every array of an HDF5 or safetensors file as it is stored. What was saved as a Scalar or
/// a DNDarray comes back as one; all else as a Tensor on every rank.
StateDict load_state(const std::string& path, const LoadStateOptions& options = {});

/// The names in an HDF5, netCDF-4 or safetensors file, with their groups before slashes.
std::vector<std::string> array_names(const std::string& path, const Communicator& comm = {});

/// Writes the format that the extension names: .h5, .hdf5, .npy, .safetensors, .csv or .tsv. Where
/// arrays have names, this one is called "data".
void save(const DNDarray& array, const std::string& path);

/// The same under a name, so to HDF5 or safetensors. Only HDF5 takes `options`.
void save(const DNDarray& array, const std::string& path, const std::string& name,
          const SaveOptions& options = {});

/// Writes each entry under its name, to HDF5 or safetensors. Tensors and scalars are taken from
/// rank 0. Only HDF5 can be appended to.
void save(const StateDict& state, const std::string& path, const SaveStateOptions& options = {});

/// Whether that takes the extension of `path`, to ask before a long run. Not collective.
bool can_save_state(const std::string& path);

}  // namespace hearth::io
