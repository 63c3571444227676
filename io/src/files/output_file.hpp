#pragma once

#include <hearth/core/shape.hpp>
#include <string>

namespace hearth::detail {

/// A file open for writing at given offsets, while other ranks write elsewhere in it.
class OutputFile {
 public:
  /// The file must exist.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  Index size() const;
  /// Allots disk space to a range, lengthening the file if need be. Writes there are then faster.
  void reserve(Index offset, Index bytes) const;
  /// Fails if the disk or a limit has no room for `bytes` more. Leaves the file as it is.
  void check_room(Index bytes) const;
  void write(Index offset, const std::byte* data, Index bytes) const;
  /// The same, into a reserved range. A local file system serves one `write` to a file at a time,
  /// so this goes through a mapping where it can, and runs beside another rank's.
  void write_beside(Index offset, const std::byte* data, Index bytes) const;
  /// Reports the errors that a file system holds back. `sync` also waits for the disk.
  void close(bool sync);

 private:
  int descriptor_;
  bool on_nfs_ = false;
  bool on_local_disk_ = false;
};

/// A file that is written beside `path` and takes its place at `commit`, or else is removed.
class Draft {
 public:
  /// It starts empty, or if `keep_content` as a copy of the file at `path`, where there is one.
  Draft(const std::string& path, bool keep_content);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// Absolute.
  const std::string& path() const { return path_; }
  /// Whether there is a file to replace.
  bool replaces() const { return replaces_; }
  /// With `sync`, the content and then the new name are on the disk when this returns.
  void commit(bool sync);

 private:
  std::string target_;
  std::string path_;
  bool replaces_ = false;
};

}  // namespace hearth::detail
