#pragma once

// What a reader of any format provides. Nothing here involves other ranks or a device.

#include <bit>
#include <hearth/core/dtype.hpp>
#include <memory>

#include "files/input_file.hpp"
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
  /// Fills host memory with the slab, in row order and this machine's byte order.
  virtual void read(const Slab& slab, std::byte* out) = 0;
  /// Checks what can only be checked by reading to the end. One rank does so for all, after `read`.
  virtual void check_rest() {}
};

/// An array that is one block of a file, which the maker has checked to be long enough.
class StoredBlock : public StoredArray {
 public:
  StoredBlock(std::shared_ptr<InputFile> file, Index offset, const Shape& shape, DType dtype,
              std::endian order)
      : file_(std::move(file)), offset_(offset), shape_(shape), dtype_(dtype), order_(order) {}

  Shape shape() const override { return shape_; }
  DType dtype() const override { return dtype_; }
  void read(const Slab& slab, std::byte* out) override;

 private:
  std::shared_ptr<InputFile> file_;
  Index offset_;
  Shape shape_;
  DType dtype_;
  std::endian order_;
};

/// The bytes of an array that a header describes. A shape that no array can have is an IOError.
Index stored_bytes(const Shape& shape, DType dtype);

/// Brings `count` elements from the byte order `order` to this machine's, or back.
void convert_byte_order(void* data, Index count, DType dtype, std::endian order);

/// The number in up to 8 bytes, of which the first is the lowest.
std::uint64_t little_endian_value(std::string_view bytes);
std::string little_endian_bytes(std::uint64_t value, int width);

/// For messages: the first few names, in quotes.
std::string list_names(const std::vector<std::string>& names);
/// The name of a file's only array, for a user who gave none.
std::string only_name(const std::vector<std::string>& names);

}  // namespace hearth::detail
