#pragma once

// All of these are collective, and a file that cannot be read or written is an IOError on all
// ranks. A save that fails leaves an existing file as it was. Slashes in names nest groups.

#include <hearth/core/state_dict.hpp>
#include <hearth/io/load_options.hpp>
#include <string>

namespace hearth::io {

enum class SaveMode : std::uint8_t {
  truncate,  ///< Replaces the file.
  append,    ///< Keeps what the file holds, if there is one. A name that is taken is an error.
};

struct SaveOptions {
  SaveMode mode = SaveMode::truncate;
};

struct SaveStateOptions {
  SaveMode mode = SaveMode::truncate;
  Communicator comm = {};  ///< The ranks that make the call, and that hold the DNDarrays.
};

struct LoadStateOptions {
  std::optional<Device> device = std::nullopt;  ///< By default `get_device()`.
  Communicator comm = {};
};

/// Reads a dataset, with the default cut along `options.split`. Each rank reads its own part.
DNDarray load_hdf5(const std::string& path, const std::string& dataset,
                   const LoadOptions& options = {});

/// Writes the whole array as one dataset. Each rank writes its own part.
void save_hdf5(const DNDarray& array, const std::string& path, const std::string& dataset,
               const SaveOptions& options = {});

/// Writes one dataset for each entry, under its name. Tensors and scalars are taken from rank 0.
void save_hdf5(const StateDict& state, const std::string& path,
               const SaveStateOptions& options = {});

/// Reads every dataset of a file. What was saved as a Scalar or a DNDarray comes back as one, the
/// latter with the default cut along its split axis; all else as a Tensor on every rank.
StateDict load_hdf5_state(const std::string& path, const LoadStateOptions& options = {});

}  // namespace hearth::io
