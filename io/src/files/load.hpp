#pragma once

// What the readers of all formats share.

#include <hearth/io/load_options.hpp>
#include <memory>

#include "files/file_task.hpp"
#include "files/slab.hpp"

namespace hearth::detail {

/// An array in a file that this rank has opened. Making one checks the header against the file.
class StoredArray {
 public:
  StoredArray() = default;
  StoredArray(const StoredArray&) = delete;
  StoredArray& operator=(const StoredArray&) = delete;
  virtual ~StoredArray() = default;

  virtual Shape shape() const = 0;
  virtual DType dtype() const = 0;
  /// Fills host memory with the slab, in row order and this machine's byte order. Called once on
  /// every rank, even for an empty slab.
  virtual void read(const Slab& slab, std::byte* out) = 0;
};

using OpenArray = std::function<std::unique_ptr<StoredArray>()>;

/// Opens an array on every rank, and reads each rank's part of it. Collective.
DNDarray load_array(const FileTask& task, const OpenArray& open, const io::LoadOptions& options);

/// The bytes of an array that a header describes. A shape that no array can have is an IOError.
Index stored_bytes(const Shape& shape, DType dtype);

}  // namespace hearth::detail
