#include "files/output_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <random>
#include <utility>

#include "base/check.hpp"
#include "files/file_task.hpp"

namespace hearth::detail {
namespace {

namespace fs = std::filesystem;

/// Where a write to `path` would land: a link stays a link, even one that points at nothing yet.
fs::path follow_links(fs::path path) {
  constexpr int max_links = 40;
  for (int count = 0; count < max_links && fs::is_symlink(path); ++count) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

/// Unlike mkstemp, this leaves the permissions to the umask.
std::string create_beside(const fs::path& target) {
  constexpr std::size_t max_stem = 200;  // Names end at 255 bytes.
  const std::string stem = target.filename().string().substr(0, max_stem);
  while (true) {
    std::string path =
        target.parent_path() / fmt::format("{}.{:08x}.partial", stem, std::random_device()());
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
      close(descriptor);
      return path;
    }
    if (errno != EEXIST) {
      fail_with_errno(fmt::format("cannot create a file in \"{}\"", target.parent_path().string()));
    }
  }
}

/// An NFS client writes back whole cached pages, over its neighbours' bytes, unless it holds a lock
/// on just its range. Closing the file releases it.
void lock_range(int descriptor, Index offset, Index bytes) {
  struct flock range {};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  range.l_start = offset;
  range.l_len = bytes;
  if (fcntl(descriptor, F_SETLKW, &range) != 0) fail_with_errno("cannot lock it on NFS");
}

bool copy_through_mapping(int descriptor, Index offset, const std::byte* data, Index bytes) {
  // A mapping would get around this rank's limit on file size.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || std::cmp_greater(offset + bytes, limit.rlim_cur))
    return false;
  const Index lead = offset % sysconf(_SC_PAGESIZE);
  void* start =
      mmap(nullptr, lead + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset - lead);
  if (start == MAP_FAILED) return false;
  // Linux 5.14's MADV_POPULATE_WRITE fails where touching the pages would be a SIGBUS.
  constexpr int populate_write = 23;
  const bool is_writable = madvise(start, lead + bytes, populate_write) == 0;
  if (is_writable) std::memcpy(static_cast<std::byte*>(start) + lead, data, bytes);
  munmap(start, lead + bytes);
  return is_writable;
}

/// Makes a rename last through a crash. Not every file system can, and either name is a whole file.
void sync_folder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

OutputFile::OutputFile(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDWR | O_CLOEXEC)) {
  if (descriptor_ < 0 && errno == EACCES) descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor_ < 0) {
    fail_with_errno(errno == ENOENT ? "all ranks must see the folder that rank 0 writes in"
                                    : "cannot open it for writing");
  }
  struct statfs system {};
  if (fstatfs(descriptor_, &system) != 0) return;
  on_nfs_ = system.f_type == NFS_SUPER_MAGIC;
  on_local_disk_ = system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC;
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Index OutputFile::size() const {
  const Index end = lseek(descriptor_, 0, SEEK_END);
  if (end < 0) fail_with_errno("cannot tell its size");
  return end;
}

void OutputFile::reserve(Index offset, Index bytes) const {
  // Not every file system can do so in advance; there the write itself will.
  if (bytes > 0 && fallocate(descriptor_, 0, offset, bytes) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    fail_with_errno(fmt::format("there is no room for {} bytes", bytes));
  }
}

void OutputFile::check_room(Index bytes) const {
  const Index end = size();
  reserve(end, bytes);
  if (ftruncate(descriptor_, end) != 0) fail_with_errno("cannot write it");
}

void OutputFile::write(Index offset, const std::byte* data, Index bytes) const {
  if (on_nfs_) lock_range(descriptor_, offset, bytes);
  for (Index done = 0; done < bytes;) {
    const Index written = pwrite(descriptor_, data + done, bytes - done, offset + done);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) fail_with_errno("cannot write it");
    done += written;
  }
}

void OutputFile::write_beside(Index offset, const std::byte* data, Index bytes) const {
  constexpr Index least_mapped = Index{1} << 20;
  constexpr Index most_mapped = Index{8} << 20;
  while (on_local_disk_ && bytes >= least_mapped) {
    const Index length = std::min(bytes, most_mapped - offset % most_mapped);
    if (!copy_through_mapping(descriptor_, offset, data, length)) break;
    offset += length;
    data += length;
    bytes -= length;
  }
  write(offset, data, bytes);
}

void OutputFile::close(bool sync) {
  if ((sync && fsync(descriptor_) != 0) || ::close(std::exchange(descriptor_, -1)) != 0) {
    fail_with_errno("cannot write it");
  }
}

Draft::Draft(const std::string& path, bool keep_content) {
  if (path.empty()) fail<IOError>("the path is empty");
  try {
    target_ = follow_links(fs::absolute(path));
    const fs::file_status old = fs::status(target_);
    replaces_ = fs::exists(old);
    if (fs::is_directory(old)) fail<IOError>("it is a folder; name a file");
    if (replaces_ && !fs::is_regular_file(old)) fail<IOError>("it is not a regular file");
    if (replaces_ && access(target_.c_str(), W_OK) != 0) fail_with_errno("cannot replace it");

    path_ = create_beside(target_);
    if (replaces_) fs::permissions(path_, old.permissions());
    if (replaces_ && keep_content) {
      fs::copy_file(target_, path_, fs::copy_options::overwrite_existing);
    }
  } catch (const fs::filesystem_error& error) {
    if (!path_.empty()) unlink(path_.c_str());
    fail<IOError>("cannot write it: {}", error.code().message());
  }
}

Draft::~Draft() {
  if (!path_.empty()) unlink(path_.c_str());
}

void Draft::commit(bool sync) {
  // A crash must not leave the name on data that never reached the disk.
  if (sync) OutputFile(path_).close(true);
  if (rename(path_.c_str(), target_.c_str()) != 0) fail_with_errno("cannot replace it");
  path_.clear();
  if (sync) sync_folder(fs::path(target_).parent_path());
}

}  // namespace hearth::detail
