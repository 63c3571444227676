#pragma once

// The HDF5 C library with owned handles and exceptions. Nothing here involves other ranks.

#include <hdf5.h>

#include <hearth/core/shape.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace hearth::detail::hdf5 {

/// HDF5 is seldom built for threads, and a streaming loader reads on one of its own.
std::recursive_mutex& library_mutex();

/// Needed around every call into HDF5. It keeps other threads out, and keeps HDF5 from printing its
/// error stack until it gives the caller's setting back.
class Silence {
 public:
  Silence();
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence();

 private:
  std::lock_guard<std::recursive_mutex> lock_{library_mutex()};
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Throws an IOError that reads "cannot `action`: " and then the cause of HDF5's last failure.
[[noreturn]] void fail_to(const std::string& action);

/// Passes on the result of an HDF5 call, unless it reports a failure.
template <class T>
T checked(T result, const std::string& action = "read it") {
  if (result < 0) fail_to(action);
  return result;
}

/// Owns an identifier of any kind. It may be the invalid one of a failed call.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  /// Refuses a failed call instead.
  Handle(hid_t id, const std::string& action) : id_(checked(id, action)) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  ~Handle() {
    const std::lock_guard lock(library_mutex());
    if (valid()) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }
  bool valid() const { return id_ >= 0; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_;
};

enum class Access : std::uint8_t { read, update, create };
/// A file that is created starts with `user_bytes` that HDF5 leaves alone.
Handle open_file(const std::string& path, Access access, Index user_bytes = 0);

/// The paths of the datasets below `group`, in order of creation where the file records it.
std::vector<std::string> dataset_names(hid_t group);

std::vector<hsize_t> to_extents(const Shape& shape);
Handle make_space(const Shape& shape);

std::optional<int> read_integer_attribute(hid_t object, const char* name);
void write_integer_attribute(hid_t object, const char* name, int value);

}  // namespace hearth::detail::hdf5
