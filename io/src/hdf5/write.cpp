// Rank 0 alone has HDF5 lay out the file, with one block for each dataset. The ranks then fill the
// blocks side by side, which needs no parallel build of HDF5 and no collective call into it.

#include "base/check.hpp"
#include "files/save.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/chunks.hpp"
#include "hdf5/hdf5.hpp"
#include "hdf5/types.hpp"

namespace hearth::detail::hdf5 {
namespace {

void edit_draft(const std::string& path, bool is_empty, const std::function<void(hid_t)>& edit) {
  const Silence silence;
  Handle file = open_file(path, is_empty ? Access::create : Access::update);
  edit(file);
  checked(H5Fclose(file.release()), "write it");
}

/// Access properties of the given class that stop at an external link, which leads out of the
/// draft.
Handle within_file(hid_t kind, const std::string& action) {
  Handle access(H5Pcreate(kind), action);
  const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t,
                         void*) -> herr_t { return -1; };
  checked(H5Pset_elink_cb(access, refuse, nullptr), action);
  return access;
}

/// Checks that `name` is free, and returns the properties that make the groups on the way to it.
Handle new_link(hid_t file, const std::string& name, const std::string& action) {
  if (name.empty()) fail<IOError>("a dataset or group needs a name");
  if (name.find('\0') != std::string::npos) fail<IOError>("a name cannot hold a zero byte");
  if (H5Lexists(file, name.c_str(), H5P_DEFAULT) > 0) {
    fail<IOError>("cannot {}: the name is taken; choose another, or truncate the file", action);
  }
  for (auto end = name.find('/', 1); end != std::string::npos; end = name.find('/', end + 1)) {
    const std::string parent = name.substr(0, end);
    const Handle object(H5Oopen(file, parent.c_str(), H5P_DEFAULT));
    if (object.valid() && H5Iget_type(object) != H5I_GROUP) {
      fail<IOError>("cannot {}: \"{}\" is not a group", action, parent);
    }
  }
  Handle link(H5Pcreate(H5P_LINK_CREATE), action);
  checked(H5Pset_create_intermediate_group(link, 1), action);
  checked(H5Pset_char_encoding(link, H5T_CSET_UTF8), action);
  return link;
}

/// One block, unless there is a `chunking`.
Handle create_dataset(hid_t file, const NamedArray& entry, const Chunking* chunking = nullptr) {
  const std::string action = fmt::format("create the dataset \"{}\"", entry.name);
  const Handle link = new_link(file, entry.name, action);
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE), action);
  checked(H5Pset_obj_track_times(creation, false), action);
  if (chunking != nullptr) {
    chunking->describe(creation);
  } else {
    checked(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), action);
    checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), action);
  }
  Handle dataset(H5Dcreate2(file, entry.name.c_str(), make_type(entry.array.dtype()),
                            make_space(entry.array.shape()), link, creation,
                            within_file(H5P_DATASET_ACCESS, action)),
                 action);
  if (entry.mark != nullptr) write_integer_attribute(dataset, entry.mark, entry.mark_value);
  return dataset;
}

Handle open_or_create_group(hid_t file, const std::string& name) {
  const std::string action = fmt::format("create the group \"{}\"", name);
  const Handle access = within_file(H5P_GROUP_ACCESS, action);
  Handle object(H5Oopen(file, name.c_str(), access));
  if (object.valid()) return object;
  return {H5Gcreate2(file, name.c_str(), new_link(file, name, action), H5P_DEFAULT, access),
          action};
}

void save_blocks(const FileTask& task, const std::vector<NamedArray>& arrays, io::SaveMode mode,
                 const io::Attributes& attributes) {
  const auto lay_out = [&](const std::string& path, bool is_empty) {
    std::vector<Index> offsets;
    edit_draft(path, is_empty, [&](hid_t file) {
      for (const NamedArray& entry : arrays) {
        const Handle dataset = create_dataset(file, entry);
        write_attributes(dataset, attributes);
        const auto offset =
            static_cast<Index>(entry.array.size() == 0 ? 0 : H5Dget_offset(dataset));
        offsets.push_back(checked(offset, "lay it out"));
      }
    });
    return offsets;
  };
  save_arrays(task, arrays, mode == io::SaveMode::append, lay_out, attribute_bytes(attributes));
}

}  // namespace

void save(const FileTask& task, const NamedArray& array, const io::SaveOptions& options) {
  check_same_save(task, {array},
                  fmt::format("{} {} {}", options.chunks, options.gzip, options.shuffle));
  const Chunking chunking(task.op, array.array, options);
  if (chunking.shape.empty()) return save_blocks(task, {array}, options.mode, options.attributes);

  const auto start = [&](const std::string& path, bool is_empty) {
    edit_draft(path, is_empty, [&](hid_t file) {
      write_attributes(create_dataset(file, array, &chunking), options.attributes);
    });
  };
  const auto fill = [&](const SharedDraft& draft) { write_chunks(task, draft, array, chunking); };
  save_through_draft(task, {.append = options.mode == io::SaveMode::append,
                            .bytes = attribute_bytes(options.attributes),
                            .start = start,
                            .fill = fill});
}

void save(const FileTask& task, const std::vector<NamedArray>& arrays, io::SaveMode mode) {
  save_blocks(task, arrays, mode, {});
}

}  // namespace hearth::detail::hdf5

namespace hearth::io {

namespace hdf5 = detail::hdf5;

void save_hdf5(const DNDarray& array, const std::string& path, const std::string& dataset,
               const SaveOptions& options) {
  hdf5::save({"save_hdf5", path, array.comm()}, {dataset, array}, options);
}

void save_hdf5(const StateDict& state, const std::string& path, const SaveStateOptions& options) {
  const detail::FileTask task{"save_hdf5", path, options.comm};
  hdf5::save(task, arrays_of(task, state), options.mode);
}

void save_hdf5_attributes(const Attributes& attributes, const std::string& path,
                          const std::string& object, const Communicator& comm) {
  const detail::FileTask task{"save_hdf5_attributes", path, comm};
  check_same_save(task, {}, object);
  const auto start = [&](const std::string& draft, bool is_empty) {
    hdf5::edit_draft(draft, is_empty, [&](hid_t file) {
      hdf5::write_attributes(hdf5::open_or_create_group(file, object), attributes);
    });
  };
  save_through_draft(task,
                     {.append = true, .bytes = hdf5::attribute_bytes(attributes), .start = start});
}

}  // namespace hearth::io
