#pragma once

#include <hearth/core/shape.hpp>
#include <string>
#include <vector>

namespace hearth::detail {

/// Throws an IOError that reads "`what`: " and then the meaning of `errno`.
[[noreturn]] void fail_with_errno(const std::string& what);

/// Refuses what is no regular file that this process may read. Returns its size in bytes.
Index readable_size(const std::string& path);

/// A regular file open for reading at given offsets.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  Index size() const { return size_; }
  /// Fails unless all the bytes are there. Short reads that lie close together share a system call.
  void read(Index offset, void* out, Index bytes);
  /// The same with no buffer, so that several threads may call it at once.
  void read_directly(Index offset, void* out, Index bytes) const;
  /// Fewer bytes where the file ends sooner.
  std::string text(Index offset, Index most_bytes);

 private:
  Index size_;
  int descriptor_;
  std::vector<std::byte> window_;
  Index window_offset_ = 0;
};

}  // namespace hearth::detail
