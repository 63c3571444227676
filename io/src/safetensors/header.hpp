#pragma once

// A safetensors file holds the length of a header in 8 bytes, that header as JSON, and then the
// tensors without gaps, each in row order. All is little-endian.

#include <map>
#include <optional>

#include "files/stored_array.hpp"

namespace hearth::detail::safetensors {

struct Entry {
  std::string name;
  std::string type;  ///< The format's name for it, such as "F32".
  Shape shape;
  /// Counted from the end of the header.
  Index begin = 0;
  Index end = 0;
};

struct Header {
  std::vector<Entry> entries;  ///< In the order of their data.
  std::map<std::string, std::string> metadata;
};

/// The format's name for a dtype, if it has one.
std::optional<std::string> type_name(DType dtype);

/// A file whose header has been checked against its size.
class File {
 public:
  explicit File(const std::string& path);

  const Header& header() const { return header_; }
  std::vector<std::string> names() const;
  /// 8-bit floats come as float16, which holds them exactly.
  std::unique_ptr<StoredArray> open(const std::string& name) const;

 private:
  std::shared_ptr<InputFile> file_;
  Index data_offset_ = 0;
  Header header_;
  std::map<std::string, std::size_t> positions_;
};

/// All that comes before the tensors, padded so that they start at a multiple of 8.
std::string make_header(const Header& header);

}  // namespace hearth::detail::safetensors
