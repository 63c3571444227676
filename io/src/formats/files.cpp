#include <filesystem>
#include <hearth/io/csv.hpp>
#include <hearth/io/files.hpp>

#include "base/check.hpp"
#include "formats/format.hpp"
#include "formats/joined.hpp"
#include "hdf5/hdf5.hpp"
#include "npy/npy.hpp"
#include "safetensors/safetensors.hpp"

namespace hearth::io {
namespace {

using detail::fail;
using detail::FileTask;
using detail::Format;
namespace hdf5 = detail::hdf5;
namespace safetensors = detail::safetensors;

/// What rank 0 finds at the path, so that all ranks go the same way; nothing for a folder.
/// Collective.
std::optional<Format> format_to_load(const FileTask& task) {
  int code = -1;
  task.together([&] {
    std::error_code unreadable;
    if (task.comm.rank() != 0 || std::filesystem::is_directory(task.path, unreadable)) return;
    code = static_cast<int>(detail::detect_format(task.path));
  });
  task.comm.broadcast(Tensor::from_memory(&code, {}, int32));
  return code < 0 ? std::nullopt : std::optional(static_cast<Format>(code));
}

/// netCDF is only read.
std::optional<Format> writable_format(const std::string& path) {
  if (detail::extension_of(path).starts_with(".nc")) return std::nullopt;
  return detail::format_of_extension(path);
}

/// Collective.
Format format_to_save(const FileTask& task) {
  std::optional<Format> format;
  task.together([&] {
    format = writable_format(task.path);
    if (!format) {
      fail<IOError>("the extension must be .h5, .hdf5, .npy, .safetensors, .csv or .tsv");
    }
  });
  task.check_same(format_name(*format), "rank 0 saves to another path");
  return *format;
}

bool has_names(Format format) { return format == Format::hdf5 || format == Format::safetensors; }

void check_has_names(Format format) {
  if (has_names(format)) return;
  fail<IOError>("{} files hold one array, without a name; HDF5 and safetensors hold named ones",
                format_name(format));
}

void refuse_options(const FileTask& task, Format format, bool are_given) {
  task.together([&] {
    if (!are_given || format == Format::hdf5) return;
    fail<ValueError>("{}: \"{}\": only HDF5 has append, chunks, gzip, shuffle and attributes",
                     task.op, task.path);
  });
}

}  // namespace

DNDarray load(const std::string& path, const LoadOptions& options) {
  return load(path, std::string(), options);
}

DNDarray load(const std::string& path, const std::string& name, const LoadOptions& options) {
  const FileTask task{"load", path, options.comm};
  const std::optional<Format> format = format_to_load(task);
  if (!format) return detail::load_joined(task.op, {path}, options, {.name = name});
  if (format == Format::csv) {
    task.together([&] { check_unnamed(*format, name); });
    return load_csv(path, options);
  }
  return load_array(
      task, [&] { return detail::open_array(path, name, options.dtype); }, options);
}

DNDarray load_joined(const std::vector<std::string>& paths, const LoadOptions& options,
                     const JoinOptions& join) {
  return detail::load_joined("load_joined", paths, options, join);
}

StateDict load_state(const std::string& path, const LoadStateOptions& options) {
  const auto open = [&] {
    const Format format = detail::detect_format(path);
    check_has_names(format);
    return format == Format::hdf5 ? hdf5::open_container(path) : safetensors::open_container(path);
  };
  return detail::load_entries({"load_state", path, options.comm}, open, options.device);
}

std::vector<std::string> array_names(const std::string& path, const Communicator& comm) {
  std::vector<std::string> names;
  FileTask{"array_names", path, comm}.together([&] {
    const Format format = detail::detect_format(path);
    check_has_names(format);
    names = format == Format::hdf5 ? hdf5::variable_names(path)
                                   : safetensors::open_container(path)->names();
  });
  return names;
}

void save(const DNDarray& array, const std::string& path) {
  const FileTask task{"save", path, array.comm()};
  const Format format = format_to_save(task);
  if (has_names(format)) return save(array, path, "data");
  if (format == Format::npy) return detail::npy::save(task, array);
  save_csv(array, path, {.separator = detail::extension_of(path) == ".tsv" ? '\t' : ','});
}

void save(const DNDarray& array, const std::string& path, const std::string& name,
          const SaveOptions& options) {
  const FileTask task{"save", path, array.comm()};
  const Format format = format_to_save(task);
  task.together([&] { check_has_names(format); });
  refuse_options(task, format,
                 options.mode != SaveMode::truncate || !options.chunks.empty() ||
                     options.gzip != 0 || options.shuffle || !options.attributes.empty());
  if (format == Format::hdf5) return hdf5::save(task, {name, array}, options);
  safetensors::save(task, {{name, array}});
}

void save(const StateDict& state, const std::string& path, const SaveStateOptions& options) {
  const FileTask task{"save", path, options.comm};
  const Format format = format_to_save(task);
  task.together([&] { check_has_names(format); });
  refuse_options(task, format, options.mode != SaveMode::truncate);
  if (format == Format::hdf5) return hdf5::save(task, arrays_of(task, state), options.mode);
  safetensors::save(task, arrays_of(task, state));
}

bool can_save_state(const std::string& path) {
  const std::optional<Format> format = writable_format(path);
  return format && has_names(*format);
}

}  // namespace hearth::io
