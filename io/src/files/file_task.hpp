#pragma once

#include <functional>
#include <hearth/core/communicator.hpp>
#include <string>

#include "files/input_file.hpp"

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

}  // namespace hearth::detail
