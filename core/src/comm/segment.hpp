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

  /// Makes a zeroed segment on each node, of the size that its ranks ask for. It leaves `result`
  /// null on all of a node's ranks if that is 0, or if any cannot have it.
  static Task share(Transport& transport, Index bytes, std::shared_ptr<Segment>& result);

  struct Place {
    std::uint64_t segment = 0;
    std::uint64_t offset = 0;
  };
  /// Segment 0 stands for ordinary memory.
  static Place locate(const std::byte* address);

  /// After a roll call whose entries hold places: where the data of each of this node's ranks is,
  /// given this rank's. Empty unless all are in one segment.
  static PerRank<std::byte*> map_neighbours(const Transport& transport, Bytes own);

  Bytes memory() const { return memory_; }

 private:
  Bytes memory_;
};

/// Never 0, and in practice unlike that of any other call in any process.
std::uint64_t unique_id();

}  // namespace hearth::detail
