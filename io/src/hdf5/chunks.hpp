#pragma once

// Writing a chunked dataset. The ranks filter their chunks side by side, without HDF5. A chunk's
// place in the file is known only as HDF5 stores it, so they then take turns to do that.

#include <hearth/io/hdf5.hpp>

#include "files/save.hpp"
#include "hdf5/library.hpp"

namespace hearth::detail::hdf5 {

struct Chunking {
  /// Refuses bad options. Where the array has no axes or no elements, `shape` is empty.
  Chunking(const char* op, const DNDarray& array, const io::SaveOptions& options);

  /// Puts the chunk shape and the filters into a dataset's creation properties.
  void describe(hid_t creation) const;

  Shape shape;  ///< Empty for a dataset that is one block.
  int gzip;
  bool shuffle;
};

/// Fills the dataset of the array's name in the draft. Collective.
void write_chunks(const FileTask& task, const SharedDraft& draft, const NamedArray& entry,
                  const Chunking& chunking);

}  // namespace hearth::detail::hdf5
