#include "formats/format.hpp"

#include <algorithm>
#include <filesystem>

#include "base/check.hpp"
#include "hdf5/hdf5.hpp"
#include "idx/stored.hpp"
#include "npy/header.hpp"
#include "npy/npy.hpp"
#include "safetensors/safetensors.hpp"

namespace hearth::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::pair<std::string_view, Format> extensions[] = {
    {".h5", Format::hdf5},  {".hdf5", Format::hdf5}, {".nc", Format::hdf5},
    {".nc4", Format::hdf5}, {".npy", Format::npy},   {".safetensors", Format::safetensors},
    {".csv", Format::csv},  {".tsv", Format::csv}};

/// How binary files that are often mistaken for a readable one start, and what they are.
constexpr std::pair<std::string_view, const char*> other_formats[] = {
    {"CDF", "a classic netCDF file; convert it with `nccopy -k nc4`"},
    {"PK\3\4",
     "a zip archive, as .npz, .pt and .xlsx files are; unzip an .npz and load its .npy files, save "
     "PyTorch's weights as safetensors, and a sheet as CSV"},
    {"\x80", "a Python pickle; save the arrays as NPY or safetensors"},
    {"MATLAB 5.0", "a MATLAB file of version 5 to 7; save it with -v7.3"},
    {"\x0e\x03\x13\x01", "an HDF4 file; convert it with h4toh5"},
    {"PAR1", "a Parquet file; save the table as CSV or NPY"},
    {"\x1f\x8b", "gzipped, and only IDX files are read that way; unpack it"},
    {"BZh", "packed with bzip2; unpack it"},
    {"\xfd\x37zXZ", "packed with xz; unpack it"},
    {"\x28\xb5\x2f\xfd", "packed with zstd; unpack it"}};

/// The signature may follow a block of the user's, of 512 bytes or a higher power of two.
bool is_hdf5(InputFile& file) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
  for (Index offset = 0; offset < file.size(); offset = std::max<Index>(2 * offset, 512)) {
    if (file.text(offset, signature.size()) == signature) return true;
  }
  return false;
}

/// The format has no signature, but starts with a length below 2^32 and then a JSON object.
bool starts_as_safetensors(std::string_view start) {
  if (start.size() <= 8 || start.substr(4, 4) != "\0\0\0\0"sv) return false;
  const std::size_t first = start.find_first_not_of(" \t\r\n", 8);
  return first != std::string_view::npos && start[first] == '{';
}

bool starts_as_text(std::string_view start) {
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) return true;
  return std::ranges::none_of(start, [](unsigned char c) { return c < '\t'; });
}

}  // namespace

const char* format_name(Format format) {
  constexpr const char* names[] = {"HDF5", "NPY", "safetensors", "IDX", "CSV"};
  return names[static_cast<int>(format)];
}

Format detect_format(const std::string& path) {
  InputFile file(path);
  const std::string start = file.text(0, 512);
  if (start.starts_with(npy::signature)) return Format::npy;
  if (starts_as_safetensors(start)) return Format::safetensors;
  if (is_hdf5(file)) return Format::hdf5;
  if (starts_as_idx(path)) return Format::idx;

  if (start.starts_with("version https://git-lfs")) {
    fail<IOError>("it is a Git LFS pointer, not the data; run `git lfs pull`");
  }
  const bool is_text = starts_as_text(start);
  for (const auto& [signature, what] : other_formats) {
    if (!is_text && start.starts_with(signature)) fail<IOError>("it is {}", what);
  }
  const std::optional<Format> named = format_of_extension(path);
  if (named && named != Format::csv) {
    fail<IOError>("it is named as {}, but {}", format_name(*named),
                  is_text ? "holds text, or is truncated" : "does not start as such a file does");
  }
  if (!is_text && !named) {
    fail<IOError>("it is none of HDF5, netCDF-4, NPY, safetensors, IDX and CSV");
  }
  return Format::csv;
}

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& c : extension) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return extension;
}

std::optional<Format> format_of_extension(const std::string& path) {
  const std::string given = extension_of(path);
  for (const auto& [extension, format] : extensions) {
    if (given == extension) return format;
  }
  return std::nullopt;
}

void check_unnamed(Format format, const std::string& name) {
  if (name.empty()) return;
  fail<IOError>("{} files hold one array, without a name; leave out \"{}\"", format_name(format),
                name);
}

std::unique_ptr<StoredArray> open_array(const std::string& path, const std::string& name,
                                        std::optional<DType> wanted) {
  const Format format = detect_format(path);
  if (format == Format::hdf5) return hdf5::open_variable(path, name, wanted);
  if (format == Format::safetensors) {
    const std::unique_ptr<Container> file = safetensors::open_container(path);
    return file->open(name.empty() ? only_name(file->names()) : name);
  }
  if (format == Format::csv) fail<IOError>("it is text, not a binary file; load it by itself");
  check_unnamed(format, name);
  return format == Format::npy ? npy::open(path) : open_idx(path);
}

}  // namespace hearth::detail
