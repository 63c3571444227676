#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "comm/transport.hpp"

namespace hearth::detail {

struct GpuScratch;

/// How many collectives a rank has entered in one group.
struct Tally {
  std::uint64_t group = 0;
  std::uint64_t collectives = 0;
};

std::vector<int> ranks_in_world(MPI_Comm comm);

/// What the copies of a Communicator share.
class Group {
 public:
  /// By world rank, and equal for the ranks that count as one node.
  using NodeKeys = std::shared_ptr<const std::vector<int>>;

  /// Takes over `comm`.
  Group(MPI_Comm comm, NodeKeys node_keys);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  /// A connected group on `comm`, which it takes over. Collective.
  static std::shared_ptr<Group> make(MPI_Comm comm, NodeKeys node_keys);

  /// Makes the world. `node_keys` are by world rank. Collective.
  static void open_world(MPI_Comm comm, const std::vector<int>& node_keys);
  /// Frees the MPI communicators of all groups. Their ranks and sizes can still be read.
  static void close_all();
  static const std::shared_ptr<Group>& world();
  static const std::shared_ptr<Group>& self();
  /// Those of the live groups, and of the last few dropped.
  static std::vector<Tally> tallies();

  /// Refuses a group whose Environment has ended.
  void check_open(const char* op) const;
  void check_rank(const char* op, const char* role, int value) const;

  MPI_Comm comm;
  std::vector<int> world_ranks;
  NodeKeys node_keys;
  NodeLayout layout;
  int rank = layout.rank();
  int size = layout.size();
  /// The same on all its ranks; 0 until they have agreed on it.
  std::atomic<std::uint64_t> id = 0;
  std::unique_ptr<Transport> transport;
  /// The key of the GPU link that it last used.
  std::uint64_t gpu_link = 0;
  /// For the thread that starts its collectives.
  std::shared_ptr<GpuScratch> gpu_scratch;
  /// Whether two of its ranks have been seen on one GPU, which rules a link out.
  std::atomic<bool> shares_gpus = false;

  /// Collectives run one at a time, in the order of their calls.
  std::atomic<std::uint64_t> entered = 0;
  std::atomic<std::uint64_t> finished = 0;
  std::atomic<std::uint64_t> long_messages = 0;

 private:
  static void connect(const std::shared_ptr<Group>& group);
};

}  // namespace hearth::detail
