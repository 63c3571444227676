#pragma once

// All of these are collective, and a file that cannot be read or written is an IOError on all
// ranks. A save that fails leaves an existing file as it was. Slashes in names nest groups.

#include <hearth/core/state_dict.hpp>
#include <hearth/io/load_options.hpp>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace hearth::io {

enum class SaveMode : std::uint8_t {
  truncate,  ///< Replaces the file.
  append,    ///< Keeps what the file holds, if there is one. A name that is taken is an error.
};

/// A number, a text, an array of numbers, or a list of texts.
using Attribute = std::variant<Scalar, std::string, Tensor, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute>;

struct SaveOptions {
  SaveMode mode = SaveMode::truncate;
  /// The shape of a chunk, cut down to the array's. By default none, or about 1 MiB with `gzip`.
  Shape chunks = {};
  int gzip = 0;                ///< The level, from 1 to 9; 0 for none.
  bool shuffle = false;        ///< Groups the elements' bytes by place, which helps gzip.
  Attributes attributes = {};  ///< The dataset's, taken from rank 0.
};

struct SaveStateOptions {
  SaveMode mode = SaveMode::truncate;
  Communicator comm = {};  ///< The ranks that make the call, and that hold the DNDarrays.
};

/// Reads a dataset as it is stored, with the default cut along `options.split`. Each rank reads its
/// own part.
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

/// The attributes of a dataset or group, with Tensors on the CPU. Those that are neither numbers
/// nor text, such as references, are left out.
Attributes load_hdf5_attributes(const std::string& path, const std::string& object = "/",
                                const Communicator& comm = {});

/// Sets rank 0's attributes on a dataset or group, and keeps the rest of the file. A group or file
/// that does not exist is made.
void save_hdf5_attributes(const Attributes& attributes, const std::string& path,
                          const std::string& object = "/", const Communicator& comm = {});

}  // namespace hearth::io
