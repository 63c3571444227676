#include <hearth/core/communicator.hpp>
#include <hearth/core/mpi.hpp>
#include <thread>

#include "base/check.hpp"
#include "comm/collective.hpp"
#include "comm/errors.hpp"
#include "comm/messages.hpp"
#include "comm/nodes.hpp"
#include "comm/segment.hpp"
#include "comm/watch.hpp"

namespace hearth {
namespace {

using namespace detail;

/// A barrier under the name of the call that needs it. Calls of MPI that Hearth cannot watch come
/// after one, so they cannot hang for want of a rank.
void meet(const Communicator& comm, const char* name) {
  blocking([&] { return start_collective(comm.group(), name, [](Collective&) {}); });
}

Communicator duplicate_of(const char* op, MPI_Comm comm, Group::NodeKeys node_keys) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Comm_idup(comm, &copy, &request), "MPI_Comm_idup");
  const std::vector<int> members = ranks_in_world(comm);
  while (!test_mpi(request)) {
    progress::poll();
    check_ranks_remain(op, members);
    std::this_thread::yield();
  }
  return Communicator(Group::make(copy, std::move(node_keys)));
}

/// The lowest rank whose entry has the same value as this rank's.
Task find_leader(Transport& transport, int& leader) {
  while (transport.entry(leader).value != transport.entry(transport.rank()).value) ++leader;
  co_return;
}

/// One segment for each node of several ranks. The entries hold the bytes that each rank needs.
Task share_memory(Transport& transport, std::shared_ptr<Segment>& segment, Index& offset) {
  constexpr Index page = 4096;
  Index total = 0;
  for (const int r : transport.layout().neighbours()) {
    if (r == transport.rank()) offset = total;
    total += round_up(static_cast<Index>(transport.entry(r).value), page);
  }
  co_await Segment::share(transport, transport.layout().local_size() > 1 ? total : 0, segment);
}

}  // namespace

Communicator::Communicator() : group_(Group::world()) {}
Communicator::Communicator(std::shared_ptr<Group> group) : group_(std::move(group)) {}

Communicator Communicator::world() { return {}; }
Communicator Communicator::self() { return Communicator(Group::self()); }

int Communicator::rank() const { return group_->rank; }
int Communicator::size() const { return group_->size; }
int Communicator::node() const { return node_of(rank()); }
int Communicator::node_count() const { return group_->layout.node_count(); }
int Communicator::local_rank() const { return group_->layout.local_rank(); }
int Communicator::local_size() const { return group_->layout.local_size(); }

int Communicator::node_of(int rank) const {
  group_->check_rank("node_of", "rank", rank);
  return group_->layout.node_of(rank);
}

bool Communicator::same_ranks(const Communicator& other) const {
  return group_ == other.group_ || group_->world_ranks == other.group_->world_ranks;
}

Communicator Communicator::split(int color, int key) const {
  // MPI takes no negative color, so the first rank of each stands for it.
  int leader = 0;
  blocking([&] {
    return start_collective(group_, "split", [&](Collective& collective) {
      collective.entry.value = static_cast<std::uint64_t>(color);
      collective.body = find_leader(collective.transport(), leader);
    });
  });
  MPI_Comm part = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(group_->comm, leader, key, &part), "MPI_Comm_split");
  return Communicator(Group::make(part, group_->node_keys));
}

Communicator Communicator::duplicate() const {
  meet(*this, "duplicate");
  return duplicate_of("duplicate", group_->comm, group_->node_keys);
}

Communicator Communicator::with_ranks_per_node(int count) const {
  const char* op = "with_ranks_per_node";
  blocking([&] {
    return start_collective(group_, op, [&](Collective& collective) {
      if (count < 1) fail<ValueError>("{}: ranks_per_node must be at least 1, not {}", op, count);
      collective.call.counts = {count};
    });
  });
  std::vector<int> keys = *group_->node_keys;
  for (int r = 0; r < size(); ++r) keys[group_->world_ranks[r]] = r / count;
  return duplicate_of(op, group_->comm, std::make_shared<const std::vector<int>>(std::move(keys)));
}

Communicator detail::node_from_mpi_group(const Communicator& comm) {
  meet(comm, "node_from_mpi_group");
  const Group& group = *comm.group();
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group node = MPI_GROUP_NULL;
  MPI_Comm_group(group.comm, &all);
  MPI_Group_incl(all, comm.local_size(), group.layout.neighbours().data(), &node);
  MPI_Comm part = MPI_COMM_NULL;
  const int outcome = MPI_Comm_create(group.comm, node, &part);
  MPI_Group_free(&node);
  MPI_Group_free(&all);
  check_mpi(outcome, "MPI_Comm_create");
  return Communicator(Group::make(part, group.node_keys));
}

void Communicator::barrier() const { meet(*this, "barrier"); }

Request Communicator::ibarrier() const {
  return start_collective(group_, "barrier", [](Collective&) {});
}

Tensor Communicator::empty_shared(const Shape& shape, DType dtype) const {
  std::shared_ptr<Segment> segment;
  Index offset = 0;
  blocking([&] {
    return start_collective(group_, "empty_shared", [&](Collective& collective) {
      collective.entry.value = checked_size("empty_shared", shape) * itemsize(dtype);
      if (group_->layout.widest() == 1) return;
      collective.body = share_memory(collective.transport(), segment, offset);
    });
  });
  if (!segment) return Tensor::empty(shape, {dtype, hearth::cpu});
  return Tensor::from_memory(segment->memory().data() + offset, shape, dtype, hearth::cpu, {},
                             segment);
}

void Communicator::fail_together(const std::function<void()>& work) const {
  std::exception_ptr error;
  try {
    work();
  } catch (...) {
    error = decode_error(naming_rank(encode_error(std::current_exception()), rank()));
  }
  blocking([&] {
    return start_collective(group_, "fail_together", [&](Collective&) {
      if (error) std::rethrow_exception(error);
    });
  });
}

Counts even_counts(Index total, int parts) {
  if (total < 0 || parts < 1) {
    fail<ValueError>("even_counts: cannot cut {} into {} parts", total, parts);
  }
  Counts counts(parts, total / parts);
  for (Index part = 0; part < total % parts; ++part) ++counts[part];
  return counts;
}

MPI_Comm to_mpi(const Communicator& comm) {
  comm.group()->check_open("to_mpi");
  progress::drain(*comm.group());
  return comm.group()->comm;
}

Communicator from_mpi(MPI_Comm comm) {
  Group::world()->check_open("from_mpi");
  if (comm == MPI_COMM_NULL) fail<ValueError>("from_mpi: the communicator is MPI_COMM_NULL");
  int joins_groups = 0;
  check_mpi(MPI_Comm_test_inter(comm, &joins_groups), "MPI_Comm_test_inter");
  if (joins_groups != 0) {
    fail<ValueError>("from_mpi: got an intercommunicator; merge it with MPI_Intercomm_merge");
  }
  return duplicate_of("from_mpi", comm, Group::world()->node_keys);
}

}  // namespace hearth
