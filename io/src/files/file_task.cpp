#include "files/file_task.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/check.hpp"
#include "comm/agreement.hpp"

namespace hearth::detail {

void FileTask::together(const std::function<void()>& work) const {
  comm.fail_together([&] {
    try {
      work();
    } catch (const IOError& error) {
      fail<IOError>("{}: \"{}\": {}", op, path, error.what());
    }
  });
}

void FileTask::check_same(const std::string& text, const std::string& complaint) const {
  check_same_text(comm, text, [&](const auto& /*own*/, const auto& /*first*/) {
    fail<IOError>("{}: \"{}\": {}", op, path, complaint);
  });
}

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

}  // namespace hearth::detail
