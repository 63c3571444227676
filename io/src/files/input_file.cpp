#include "files/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/check.hpp"

namespace hearth::detail {

void fail_with_errno(const std::string& what) {
  fail<IOError>("{}: {}", what, std::generic_category().message(errno));
}

Index readable_size(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) {
    fail_with_errno("cannot open it");
  }
  if (S_ISDIR(status.st_mode)) fail<IOError>("it is a folder; name a file");
  if (!S_ISREG(status.st_mode)) fail<IOError>("it is not a regular file; copy it to one first");
  if (status.st_size == 0) fail<IOError>("the file is empty");
  return status.st_size;
}

InputFile::InputFile(const std::string& path)
    : size_(readable_size(path)), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_with_errno("cannot open it");
  // A save may have put another file under the name in the meantime.
  if (const Index end = lseek(descriptor_, 0, SEEK_END); end >= 0) size_ = end;
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(Index offset, void* out, Index bytes) {
  constexpr Index window_bytes = 1 << 16;
  if (bytes == 0) return;
  if (bytes >= window_bytes / 8 || offset + bytes > size_) return read_directly(offset, out, bytes);
  if (offset < window_offset_ || offset + bytes > window_offset_ + std::ssize(window_)) {
    window_.resize(std::min(window_bytes, size_ - offset));
    window_offset_ = offset;
    read_directly(offset, window_.data(), std::ssize(window_));
  }
  std::memcpy(out, window_.data() + (offset - window_offset_), bytes);
}

std::string InputFile::text(Index offset, Index most_bytes) {
  std::string text(std::clamp<Index>(size_ - offset, 0, most_bytes), 0);
  read_directly(offset, text.data(), std::ssize(text));
  return text;
}

void InputFile::read_directly(Index offset, void* out, Index bytes) const {
  for (Index done = 0; done < bytes;) {
    const Index count =
        pread(descriptor_, static_cast<std::byte*>(out) + done, bytes - done, offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("cannot read it");
    if (count == 0) fail<IOError>("it is truncated: it ends before byte {}", offset + bytes);
    done += count;
  }
}

}  // namespace hearth::detail
