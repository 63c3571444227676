#pragma once

#include <hearth/core/dtype.hpp>

#include "hdf5/library.hpp"

namespace hearth::detail::hdf5 {

/// The type that `dtype` is saved as: h5py's, in this machine's byte order.
Handle make_type(DType dtype);

struct ElementType {
  DType dtype;
  Handle in_memory;  ///< What HDF5 must convert the elements to.
};

/// How to read elements of the type `stored`, if a dtype holds them.
std::optional<ElementType> find_element(hid_t stored);
/// The same, or an IOError naming `dataset`.
ElementType element_type(hid_t stored, const std::string& dataset);

}  // namespace hearth::detail::hdf5
