#pragma once

#include <algorithm>

#include "comm/node_memory.hpp"

namespace hearth::test {

/// Takes every node to have this much memory until the end of the scope.
class ScopedNodeMemory {
 public:
  explicit ScopedNodeMemory(double bytes) {
    std::ranges::fill(detail::node_bytes_by_rank(), bytes);
  }
  ScopedNodeMemory(const ScopedNodeMemory&) = delete;
  ScopedNodeMemory& operator=(const ScopedNodeMemory&) = delete;
  ~ScopedNodeMemory() { detail::node_bytes_by_rank() = previous_; }

 private:
  std::vector<double> previous_ = detail::node_bytes_by_rank();
};

}  // namespace hearth::test
