#include "hdf5/library.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/check.hpp"
#include "files/file_task.hpp"

namespace hearth::detail::hdf5 {
namespace {

/// The innermost entry of the error stack, which is the one that names the cause.
std::string last_cause() {
  std::string cause = "HDF5 gives no reason";
  const auto keep_first = [](unsigned depth, const H5E_error2_t* entry, void* out) -> herr_t {
    if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(out) = entry->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  std::replace(cause.begin(), cause.end(), '\n', ' ');
  if (cause.find("bad version") != std::string::npos) {
    cause += fmt::format(
        "; if a newer HDF5 than this {}.{} wrote it, save it without h5py's libver=\"latest\"",
        H5_VERS_MAJOR, H5_VERS_MINOR);
  }
  return cause;
}

/// Guarded by the library's mutex.
std::optional<std::thread::id> exiting_thread;

/// HDF5 frees its state at exit, and `exit` does not stop a thread that reads ahead.
void shut_out_other_threads() {
  const std::lock_guard lock(library_mutex());
  exiting_thread = std::this_thread::get_id();
}

}  // namespace

std::recursive_mutex& library_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

Silence::Silence() {
  // After HDF5 has registered its own handler, so that this one runs first.
  [[maybe_unused]] static const bool is_registered =
      H5open() >= 0 && std::atexit(shut_out_other_threads) == 0;
  if (exiting_thread && exiting_thread != std::this_thread::get_id()) {
    fail<IOError>("the program is exiting");
  }
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Silence::~Silence() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

void fail_to(const std::string& action) { fail<IOError>("cannot {}: {}", action, last_cause()); }

Handle open_file(const std::string& path, Access access, Index user_bytes) {
  const Handle settings(H5Pcreate(H5P_FILE_ACCESS), "start HDF5");
  // Many cluster file systems have no locks, and a file that is being written is a private draft.
  checked(H5Pset_file_locking(settings, access == Access::read, true));

  if (access == Access::create) {
    const Handle layout(H5Pcreate(H5P_FILE_CREATE), "create it");
    checked(H5Pset_userblock(layout, user_bytes), "create it");
    checked(H5Pset_link_creation_order(layout, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    return {H5Fcreate(path.c_str(), H5F_ACC_TRUNC, layout, settings), "create it"};
  }
  readable_size(path);
  Handle file(
      H5Fopen(path.c_str(), access == Access::read ? H5F_ACC_RDONLY : H5F_ACC_RDWR, settings));
  if (file.valid()) return file;
  const std::string cause = last_cause();
  if (H5Fis_hdf5(path.c_str()) == 0) fail<IOError>("it is not an HDF5 file");
  fail<IOError>("cannot open it: {}", cause);
}

std::vector<std::string> dataset_names(hid_t group) {
  std::vector<std::string> names;
  const auto visit = [](hid_t root, const char* name, const H5L_info_t*, void* out) -> herr_t {
    const Handle object(H5Oopen(root, name, H5P_DEFAULT));
    // What cannot be opened is listed too, so that reading it reports why.
    if (!object.valid() || H5Iget_type(object) == H5I_DATASET) {
      static_cast<std::vector<std::string>*>(out)->emplace_back(name);
    }
    return 0;
  };
  checked(H5Lvisit(group, H5_INDEX_CRT_ORDER, H5_ITER_INC, visit, &names), "list its datasets");
  return names;
}

std::vector<hsize_t> to_extents(const Shape& shape) { return {shape.begin(), shape.end()}; }

Handle make_space(const Shape& shape) {
  return {shape.empty() ? H5Screate(H5S_SCALAR)
                        : H5Screate_simple(shape.size(), to_extents(shape).data(), nullptr),
          "describe the shape"};
}

std::optional<int> read_integer_attribute(hid_t object, const char* name) {
  const std::string action = fmt::format("read the attribute \"{}\"", name);
  if (checked(H5Aexists(object, name), action) == 0) return std::nullopt;
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT), action);
  const Handle space(H5Aget_space(attribute), action);
  if (H5Sget_simple_extent_npoints(space) != 1) {
    fail<IOError>("cannot {}: it is not a single number", action);
  }
  int value = 0;
  checked(H5Aread(attribute, H5T_NATIVE_INT, &value), action);
  return value;
}

void write_integer_attribute(hid_t object, const char* name, int value) {
  const std::string action = fmt::format("write the attribute \"{}\"", name);
  const Handle attribute(
      H5Acreate2(object, name, H5T_NATIVE_INT, make_space({}), H5P_DEFAULT, H5P_DEFAULT), action);
  checked(H5Awrite(attribute, H5T_NATIVE_INT, &value), action);
}

}  // namespace hearth::detail::hdf5
