#pragma once

#include <hearth/core/device.hpp>

namespace hearth::test {

/// Computes with this many threads until the end of the scope.
class ScopedThreads {
 public:
  explicit ScopedThreads(int count) { set_num_threads(count); }
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;
  ~ScopedThreads() { set_num_threads(previous_); }

 private:
  int previous_ = get_num_threads();
};

}  // namespace hearth::test
