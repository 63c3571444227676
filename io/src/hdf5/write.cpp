// Rank 0 alone has HDF5 lay out the file, with one block for each dataset. The ranks then fill the
// blocks side by side, which needs no parallel build of HDF5 and no collective call into it.

#include <hearth/io/hdf5.hpp>

#include "base/check.hpp"
#include "files/save.hpp"
#include "hdf5/entry_kinds.hpp"
#include "hdf5/types.hpp"

namespace hearth::detail::hdf5 {
namespace {

struct NewDataset {
  std::string name;
  DNDarray array;
  const char* attribute = nullptr;
  int attribute_value = 0;
};

/// Returns the offset of the dataset's block in the file.
Index create_dataset(hid_t file, const NewDataset& entry) {
  const char* name = entry.name.c_str();
  const std::string action = fmt::format("create the dataset \"{}\"", name);
  if (entry.name.empty()) fail<IOError>("a dataset needs a name");
  if (H5Lexists(file, name, H5P_DEFAULT) > 0) {
    fail<IOError>("cannot {}: the name is taken; choose another, or truncate the file", action);
  }
  for (auto end = entry.name.find('/', 1); end != std::string::npos;
       end = entry.name.find('/', end + 1)) {
    const std::string parent = entry.name.substr(0, end);
    const Handle object(H5Oopen(file, parent.c_str(), H5P_DEFAULT));
    if (object.valid() && H5Iget_type(object) != H5I_GROUP) {
      fail<IOError>("cannot {}: \"{}\" is not a group", action, parent);
    }
  }

  const Handle link(H5Pcreate(H5P_LINK_CREATE), action);
  checked(H5Pset_create_intermediate_group(link, 1), action);
  checked(H5Pset_char_encoding(link, H5T_CSET_UTF8), action);
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE), action);
  checked(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), action);
  checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), action);
  checked(H5Pset_obj_track_times(creation, false), action);
  // An external link would put the block in another file than the one that the ranks fill.
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS), action);
  const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t,
                         void*) -> herr_t { return -1; };
  checked(H5Pset_elink_cb(access, refuse, nullptr), action);

  const Handle dataset(H5Dcreate2(file, name, make_type(entry.array.dtype()),
                                  make_space(entry.array.shape()), link, creation, access),
                       action);
  if (entry.attribute != nullptr) {
    write_integer_attribute(dataset, entry.attribute, entry.attribute_value);
  }
  if (entry.array.size() == 0) return 0;
  return checked(static_cast<Index>(H5Dget_offset(dataset)), action);
}

void save_datasets(const std::vector<NewDataset>& datasets, const std::string& path,
                   io::SaveMode mode, const Communicator& comm) {
  std::vector<DNDarray> arrays;
  arrays.reserve(datasets.size());
  std::string names;
  for (const NewDataset& dataset : datasets) {
    arrays.push_back(dataset.array);
    names += '\n' + dataset.name;
  }

  const auto lay_out = [&](const std::string& draft, bool is_empty) {
    const Silence silence;
    Handle file = open_file(draft, is_empty ? Access::create : Access::update);
    std::vector<Index> offsets;
    offsets.reserve(datasets.size());
    for (const NewDataset& dataset : datasets) offsets.push_back(create_dataset(file, dataset));
    checked(H5Fclose(file.release()), "write it");
    return offsets;
  };
  save_arrays({"save_hdf5", path, comm}, arrays, names, mode == io::SaveMode::append, lay_out);
}

NewDataset dataset_of(const StateDict::Entry& entry, const Communicator& comm) {
  const auto whole = [&](const Tensor& x) { return DNDarray(x, Partition(x.shape()), comm); };
  if (const auto* tensor = std::get_if<Tensor>(&entry.value)) return {entry.name, whole(*tensor)};
  if (const auto* scalar = std::get_if<Scalar>(&entry.value)) {
    const Tensor value = Tensor::full({}, *scalar, {scalar->dtype(), cpu});
    return {entry.name, whole(value), scalar_attribute, 1};
  }
  const auto* replicas = std::get_if<Replicas>(&entry.value);
  const DNDarray& array = replicas != nullptr ? replicas->stacked : std::get<DNDarray>(entry.value);
  if (array.split() && !array.comm().same_ranks(comm)) {
    fail<ValueError>("save_hdf5: \"{}\" is split over other ranks than those that save; set `comm`",
                     entry.name);
  }
  if (replicas != nullptr) return {entry.name, array, replicas_attribute, 1};
  return {entry.name, array, split_attribute, array.split().value_or(replicated)};
}

}  // namespace
}  // namespace hearth::detail::hdf5

namespace hearth::io {

void save_hdf5(const DNDarray& array, const std::string& path, const std::string& dataset,
               const SaveOptions& options) {
  detail::hdf5::save_datasets({{dataset, array}}, path, options.mode, array.comm());
}

void save_hdf5(const StateDict& state, const std::string& path, const SaveStateOptions& options) {
  std::vector<detail::hdf5::NewDataset> datasets;
  options.comm.fail_together([&] {
    for (const auto& entry : state) {
      datasets.push_back(detail::hdf5::dataset_of(entry, options.comm));
    }
  });
  detail::hdf5::save_datasets(datasets, path, options.mode, options.comm);
}

}  // namespace hearth::io
