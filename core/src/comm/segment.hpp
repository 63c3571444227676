#pragma once

#include <memory>

#include "comm/transport.hpp"

namespace hearth::detail {

/// Memory that the ranks of one node all map. Each unmaps it by itself, and the system takes it
/// back after the last; an MPI window could be freed only collectively.
class Segment {
 public:
  Segment(std::uint64_t id, Bytes memory);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  /// Makes a zeroed segment, or leaves `result` null on all ranks if any cannot have it.
  static Task share(Transport& transport, Index bytes, std::shared_ptr<Segment>& result);

  struct Place {
    std::uint64_t segment = 0;
    std::uint64_t offset = 0;
  };
  /// Segment 0 stands for ordinary memory.
  static Place locate(const std::byte* address);

  Bytes memory() const { return memory_; }

 private:
  Bytes memory_;
};

/// Never 0, and in practice unlike that of any other call in any process.
std::uint64_t unique_id();

}  // namespace hearth::detail
