#pragma once

// Each rank opens the file for itself. No call into HDF5 is then collective, so a rank that fails
// cannot strand the others inside one, and a serial build of the library does as well.

#include "files/stored_array.hpp"
#include "hdf5/library.hpp"

namespace hearth::detail::hdf5 {

/// Anything else under the name, or nothing, is an IOError that says what the file holds.
Handle open_dataset(hid_t file, const std::string& name);

/// The dataset as it is stored. It keeps the file open, and may be read many times.
std::unique_ptr<StoredArray> open_stored(hid_t file, const std::string& name);

}  // namespace hearth::detail::hdf5
