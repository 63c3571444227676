#pragma once

// An NPY file holds a signature, a version, the length of a header, that header as a Python
// dictionary, and then the elements.

#include "files/stored_array.hpp"

namespace hearth::detail::npy {

inline constexpr std::string_view signature = "\x93NUMPY";

struct Header {
  DType dtype = float32;
  std::endian order = std::endian::native;
  bool fortran_order = false;
  Shape shape;
  Index data_offset = 0;
};

/// Checks it against the size of the file.
Header read_header(InputFile& file);

/// All that comes before the elements of an array in row order, as NumPy writes it. There is none
/// for bfloat16.
std::string make_header(DType dtype, const Shape& shape);

}  // namespace hearth::detail::npy
