// A netCDF dimension is a dimension scale of HDF5: a dataset that its variables refer to in their
// DIMENSION_LIST, and that refers back to them in its REFERENCE_LIST.

#include "hdf5/dimensions.hpp"

#include <algorithm>
#include <cstddef>

#include "hdf5/attributes.hpp"

namespace hearth::detail::hdf5 {
namespace {

constexpr const char* action = "read the variable's dimensions";

struct Axis {
  hsize_t length;
  hsize_t limit;
};

/// Empty if the dataset has no such axis.
Axis axis_of(hid_t dataset, int axis) {
  const Handle space(H5Dget_space(dataset), action);
  const int count = checked(H5Sget_simple_extent_ndims(space), action);
  if (axis < 0 || axis >= count) return {0, 0};
  std::vector<hsize_t> lengths(count);
  std::vector<hsize_t> limits(count);
  checked(H5Sget_simple_extent_dims(space, lengths.data(), limits.data()), action);
  return {lengths[axis], limits[axis]};
}

/// Empty if the attribute is absent.
template <class T>
std::vector<T> read_list(hid_t object, const char* name, hid_t type) {
  if (!has_attribute(object, name)) return {};
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT), action);
  const Handle space(H5Aget_space(attribute), action);
  std::vector<T> list(checked(H5Sget_simple_extent_npoints(space), action));
  if (!list.empty()) checked(H5Aread(attribute, type, list.data()), action);
  return list;
}

Handle follow(hid_t object, const hobj_ref_t& reference) {
  return {H5Rdereference2(object, H5P_DEFAULT, H5R_OBJECT, &reference), action};
}

std::optional<hobj_ref_t> scale_of(hid_t dataset, int axis) {
  const Handle type(H5Tvlen_create(H5T_STD_REF_OBJ), action);
  const auto lists = read_list<hvl_t>(dataset, "DIMENSION_LIST", type);
  std::optional<hobj_ref_t> scale;
  if (axis < std::ssize(lists) && lists[axis].len > 0) {
    scale = *static_cast<const hobj_ref_t*>(lists[axis].p);
  }
  for (const hvl_t& list : lists) H5free_memory(list.p);
  return scale;
}

hsize_t dimension_length(hid_t scale) {
  struct User {
    hobj_ref_t dataset;
    int axis;
  };
  const Handle type(H5Tcreate(H5T_COMPOUND, sizeof(User)), action);
  checked(H5Tinsert(type, "dataset", offsetof(User, dataset), H5T_STD_REF_OBJ), action);
  checked(H5Tinsert(type, "dimension", offsetof(User, axis), H5T_NATIVE_INT), action);
  hsize_t length = axis_of(scale, 0).length;
  for (const User& user : read_list<User>(scale, "REFERENCE_LIST", type)) {
    length = std::max(length, axis_of(follow(scale, user.dataset), user.axis).length);
  }
  return length;
}

}  // namespace

Shape variable_shape(hid_t dataset, const Shape& stored) {
  Shape shape = stored;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis_of(dataset, axis).limit != H5S_UNLIMITED) continue;
    hsize_t length = 0;
    if (const auto scale = scale_of(dataset, axis)) {
      length = dimension_length(follow(dataset, *scale));
    } else if (axis == 0) {
      length = dimension_length(dataset);  // A coordinate variable is its own scale.
    }
    shape[axis] = std::max(shape[axis], static_cast<Index>(length));
  }
  return shape;
}

}  // namespace hearth::detail::hdf5
