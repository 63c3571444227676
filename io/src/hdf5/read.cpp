// Each rank opens the file for itself. No call into HDF5 is then collective, so a rank that fails
// cannot strand the others inside one, and a serial build of the library does as well.

#include <algorithm>
#include <array>
#include <hearth/io/hdf5.hpp>

#include "base/check.hpp"
#include "files/load.hpp"
#include "hdf5/entry_kinds.hpp"
#include "hdf5/types.hpp"

namespace hearth::detail::hdf5 {
namespace {

std::string describe_content(hid_t group) {
  constexpr std::size_t most_shown = 20;
  const std::vector<std::string> names = dataset_names(group);
  if (names.empty()) return "no datasets";
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most_shown); ++i) {
    text += fmt::format("{}\"{}\"", i == 0 ? "" : ", ", names[i]);
  }
  if (names.size() > most_shown) text += fmt::format(" and {} more", names.size() - most_shown);
  return text;
}

Handle open_dataset(hid_t file, const std::string& name) {
  Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
  if (!object.valid() && H5Lexists(file, name.c_str(), H5P_DEFAULT) <= 0) {
    fail<IOError>("there is no dataset \"{}\"; the file holds {}", name, describe_content(file));
  }
  if (!object.valid()) {
    return {H5Dopen2(file, name.c_str(), H5P_DEFAULT),
            fmt::format("open \"{}\", which is damaged or a broken link", name)};
  }
  if (H5Iget_type(object) == H5I_GROUP) {
    fail<IOError>("\"{}\" is a group, not a dataset; it holds {}", name, describe_content(object));
  }
  if (H5Iget_type(object) != H5I_DATASET) fail<IOError>("\"{}\" is not a dataset", name);
  return object;
}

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
    if (slab.shape != shape_) {
      std::vector<hsize_t> start(shape_.size());
      start[slab.axis] = slab.start;
      checked(H5Sselect_hyperslab(space_, H5S_SELECT_SET, start.data(), nullptr,
                                  to_extents(slab.shape).data(), nullptr),
              action_);
    }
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

StateDict::Value load_entry(const FileTask& task, hid_t file, const std::string& name,
                            std::optional<Device> device) {
  bool is_scalar = false;
  bool is_replicas = false;
  std::optional<int> split;
  task.together([&] {
    const Handle dataset = open_dataset(file, name);
    is_scalar = read_integer_attribute(dataset, scalar_attribute).has_value();
    is_replicas = read_integer_attribute(dataset, replicas_attribute).has_value();
    split = is_replicas ? 0 : read_integer_attribute(dataset, split_attribute);
  });
  DNDarray array = load_array(task, [&] { return std::make_unique<StoredDataset>(file, name); },
                              {.split = split == replicated ? std::nullopt : split,
                               .device = is_scalar ? cpu : device,
                               .comm = task.comm});
  if (is_replicas) return Replicas{std::move(array)};
  if (split) return array;
  if (is_scalar && array.ndim() == 0) return array.local().item();
  return array.local();
}

}  // namespace
}  // namespace hearth::detail::hdf5

namespace hearth::io {

namespace hdf5 = detail::hdf5;

DNDarray load_hdf5(const std::string& path, const std::string& dataset,
                   const LoadOptions& options) {
  const hdf5::Silence silence;
  const auto open = [&] {
    return std::make_unique<hdf5::StoredDataset>(open_file(path, hdf5::Access::read), dataset);
  };
  return detail::load_array({"load_hdf5", path, options.comm}, open, options);
}

StateDict load_hdf5_state(const std::string& path, const LoadStateOptions& options) {
  const hdf5::Silence silence;
  const detail::FileTask task{"load_hdf5_state", path, options.comm};
  std::unique_ptr<hdf5::Handle> file;
  std::vector<std::string> names;
  task.together([&] {
    file = std::make_unique<hdf5::Handle>(open_file(path, hdf5::Access::read));
    names = hdf5::dataset_names(*file);
  });
  std::string listing;
  for (const std::string& name : names) listing += name + '\n';
  task.check_same(listing, "it holds other datasets here than on rank 0");

  StateDict state;
  for (const std::string& name : names) {
    state.set(name, hdf5::load_entry(task, *file, name, options.device));
  }
  return state;
}

}  // namespace hearth::io
