#pragma once

#include "hdf5/library.hpp"

namespace hearth::detail::hdf5 {

/// The shape of the netCDF variable whose dataset has the shape `stored`. An unlimited dimension is
/// as long as its longest variable, while each dataset ends at the last record written to it.
Shape variable_shape(hid_t dataset, const Shape& stored);

}  // namespace hearth::detail::hdf5
