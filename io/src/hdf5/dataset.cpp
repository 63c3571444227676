#include "hdf5/dataset.hpp"

#include <algorithm>
#include <array>

#include "base/check.hpp"
#include "hdf5/types.hpp"

namespace hearth::detail::hdf5 {
namespace {

class StoredDataset : public StoredArray {
 public:
  /// The dataset keeps the file open.
  StoredDataset(hid_t file, const std::string& name)
      : name_(name),
        action_(fmt::format("read the dataset \"{}\"", name)),
        dataset_(open_dataset(file, name)),
        type_(H5Dget_type(dataset_), action_),
        space_(H5Dget_space(dataset_), action_),
        element_(element_type(type_, name)) {
    read_shape();
    const Handle creation(H5Dget_create_plist(dataset_), action_);
    check_filters(creation);
    check_storage(creation);
  }

  Shape shape() const override { return shape_; }
  DType dtype() const override { return element_.dtype; }

  void read(const Slab& slab, std::byte* out) override {
    if (product(slab.shape) == 0) return;
    const Silence silence;
    checked(slab.shape == shape_
                ? H5Sselect_all(space_)
                : H5Sselect_hyperslab(space_, H5S_SELECT_SET, to_extents(slab.start).data(),
                                      to_extents(slab.step).data(), to_extents(slab.shape).data(),
                                      nullptr),
            action_);
    if (!has_every_element_) std::fill_n(out, stored_bytes(slab.shape, dtype()), std::byte{0});
    checked(H5Dread(dataset_, element_.in_memory, make_space(slab.shape), space_, H5P_DEFAULT, out),
            action_);
  }

 private:
  void read_shape() {
    if (H5Sget_simple_extent_type(space_) == H5S_NULL) {
      fail<IOError>("the dataset \"{}\" has no shape and no values (a null dataspace)", name_);
    }
    std::vector<hsize_t> extents(checked(H5Sget_simple_extent_ndims(space_), action_));
    std::vector<hsize_t> limits(extents.size());
    checked(H5Sget_simple_extent_dims(space_, extents.data(), limits.data()), action_);
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] > limits[axis]) {
        fail<IOError>("the header of \"{}\" is damaged: axis {} has {} entries, of at most {}",
                      name_, axis, extents[axis], limits[axis]);
      }
      shape_.push_back(static_cast<Index>(extents[axis]));
    }
  }

  void check_filters(hid_t creation) const {
    const int count = checked(H5Pget_nfilters(creation), action_);
    for (int i = 0; i < count; ++i) {
      std::array<char, 64> label{};
      const H5Z_filter_t filter = checked(H5Pget_filter2(creation, i, nullptr, nullptr, nullptr,
                                                         label.size(), label.data(), nullptr),
                                          action_);
      if (H5Zfilter_avail(filter) > 0) continue;
      fail<IOError>(
          "the dataset \"{}\" needs the filter \"{}\" (number {}), which this HDF5 lacks; point "
          "HDF5_PLUGIN_PATH at its plugin, or store the data with gzip",
          name_, label.data(), filter);
    }
  }

  /// Chunks may be compressed or absent, so only a single block has a size to check.
  void check_storage(hid_t creation) {
    const Index count = stored_bytes(shape_, dtype()) / itemsize(dtype());
    const H5D_layout_t layout = H5Pget_layout(creation);
    const haddr_t offset = layout == H5D_CONTIGUOUS ? H5Dget_offset(dataset_) : HADDR_UNDEF;
    const bool is_block = layout == H5D_COMPACT || layout == H5D_CONTIGUOUS;
    const hsize_t present = is_block ? H5Dget_storage_size(dataset_) : 0;
    if (layout != H5D_COMPACT && (present == 0 || offset == HADDR_UNDEF)) return;

    hsize_t file_bytes = 0;
    checked(H5Fget_filesize(Handle(H5Iget_file_id(dataset_), action_), &file_bytes), action_);
    const hsize_t start = layout == H5D_COMPACT ? 0 : std::min<hsize_t>(offset, file_bytes);
    const hsize_t available = std::min(present, file_bytes - start);
    if (count * H5Tget_size(type_) > available) {
      fail<IOError>("the dataset \"{}\" is truncated or damaged: {} of shape {} in {} bytes", name_,
                    dtype(), shape_, available);
    }
    has_every_element_ = true;
  }

  std::string name_;
  std::string action_;
  Handle dataset_;
  Handle type_;
  Handle space_;
  ElementType element_;
  Shape shape_;
  /// HDF5 may leave the memory of elements that were never written as it finds it.
  bool has_every_element_ = false;
};

}  // namespace

Handle open_dataset(hid_t file, const std::string& name) {
  Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
  if (!object.valid() && H5Lexists(file, name.c_str(), H5P_DEFAULT) <= 0) {
    fail<IOError>("there is no dataset \"{}\"; the file holds {}", name,
                  list_names(dataset_names(file)));
  }
  if (!object.valid()) {
    return {H5Dopen2(file, name.c_str(), H5P_DEFAULT),
            fmt::format("open \"{}\", which is damaged or a broken link", name)};
  }
  if (H5Iget_type(object) == H5I_GROUP) {
    fail<IOError>("\"{}\" is a group, not a dataset; it holds {}", name,
                  list_names(dataset_names(object)));
  }
  if (H5Iget_type(object) != H5I_DATASET) fail<IOError>("\"{}\" is not a dataset", name);
  return object;
}

std::unique_ptr<StoredArray> open_stored(hid_t file, const std::string& name) {
  return std::make_unique<StoredDataset>(file, name);
}

}  // namespace hearth::detail::hdf5
