#pragma once

#include <functional>
#include <hearth/core/communicator.hpp>
#include <string>

namespace hearth::detail {

/// An operation of all ranks on one file. Code below it throws an IOError with the bare cause.
struct FileTask {
  /// Runs each rank's share of the work. If any fails, all throw its error, and an IOError gains
  /// the operation and the path. Collective.
  void together(const std::function<void()>& work) const;

  /// Throws an IOError with `complaint` on all ranks, unless all have rank 0's `text`. Collective.
  void check_same(const std::string& text, const std::string& complaint) const;

  const char* op;
  std::string path;
  Communicator comm;
};

/// Throws an IOError that reads "`what`: " and then the meaning of `errno`.
[[noreturn]] void fail_with_errno(const std::string& what);

/// Refuses what is no regular file that this process may read. Returns its size in bytes.
Index readable_size(const std::string& path);

}  // namespace hearth::detail
