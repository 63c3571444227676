#include "comm/group.hpp"

#include <deque>
#include <mutex>
#include <numeric>
#include <set>

#include "base/check.hpp"
#include "comm/collective.hpp"
#include "comm/limits.hpp"
#include "comm/messages.hpp"
#include "comm/shared_transport.hpp"

namespace hearth::detail {
namespace {

struct Groups {
  std::mutex mutex;
  std::set<Group*> live;
  std::deque<Tally> dropped;
  std::shared_ptr<Group> world;
  std::shared_ptr<Group> self;
};

/// Never destroyed, since communicators may outlive `main`.
Groups& groups() {
  static auto* instance = new Groups;
  return *instance;
}

const std::shared_ptr<Group>& existing(const std::shared_ptr<Group>& group) {
  if (!group) {
    throw CommError(
        "Communicator: there is no Environment; put `hearth::Environment environment(argc, argv);` "
        "at the top of main");
  }
  return group;
}

NodeLayout layout_of(MPI_Comm comm, const std::vector<int>& world_ranks,
                     const std::vector<int>& node_keys) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  std::vector<int> keys;
  keys.reserve(world_ranks.size());
  for (const int member : world_ranks) keys.push_back(node_keys.at(member));
  return {rank, keys};
}

Task agree_on_setup(Group& group, std::shared_ptr<Segment>& control) {
  group.id = group.transport->entry(0).value;
  if (group.layout.node_count() == 1 && comm_limits().segment_bytes > 0) {
    co_await Segment::share(*group.transport, SharedTransport::control_bytes(group.size), control);
  }
}

}  // namespace

std::vector<int> ranks_in_world(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  MPI_Group members = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Comm_group(comm, &members);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  std::vector<int> result(size);
  MPI_Group_translate_ranks(members, size, ranks.data(), world, result.data());
  MPI_Group_free(&members);
  MPI_Group_free(&world);
  return result;
}

Group::Group(MPI_Comm comm, NodeKeys keys)
    : comm(comm),
      world_ranks(ranks_in_world(comm)),
      node_keys(std::move(keys)),
      layout(layout_of(comm, world_ranks, *node_keys)),
      transport(std::make_unique<Transport>(comm, layout)) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const std::lock_guard lock(groups().mutex);
  groups().live.insert(this);
}

Group::~Group() {
  constexpr std::size_t remembered = 64;
  const std::lock_guard lock(groups().mutex);
  groups().live.erase(this);
  if (size > 1) groups().dropped.push_back({id, entered});
  if (groups().dropped.size() > remembered) groups().dropped.pop_front();
  // Collective by the standard's letter, but it expects, and MPIs have, no messages here.
  if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
}

void Group::connect(const std::shared_ptr<Group>& group) {
  if (group->size == 1) return;
  std::shared_ptr<Segment> control;
  start_collective(group, "Communicator", [&](Collective& collective) {
    collective.entry.value = unique_id();
    collective.body = agree_on_setup(*group, control);
  }).wait();
  if (control) {
    group->transport =
        std::make_unique<SharedTransport>(group->comm, group->layout, std::move(control));
  }
}

std::shared_ptr<Group> Group::make(MPI_Comm comm, NodeKeys node_keys) {
  auto group = std::make_shared<Group>(comm, std::move(node_keys));
  connect(group);
  return group;
}

void Group::open_world(MPI_Comm comm, const std::vector<int>& node_keys) {
  groups().world =
      std::make_shared<Group>(comm, std::make_shared<const std::vector<int>>(node_keys));
  connect(groups().world);
  MPI_Comm alone = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(MPI_COMM_SELF, &alone), "MPI_Comm_dup");
  groups().self = make(alone, groups().world->node_keys);
}

void Group::close_all() {
  const std::lock_guard lock(groups().mutex);
  for (Group* group : groups().live) {
    if (group->comm != MPI_COMM_NULL) MPI_Comm_free(&group->comm);
  }
}

const std::shared_ptr<Group>& Group::world() { return existing(groups().world); }
const std::shared_ptr<Group>& Group::self() { return existing(groups().self); }

std::vector<Tally> Group::tallies() {
  const std::lock_guard lock(groups().mutex);
  std::vector<Tally> result(groups().dropped.begin(), groups().dropped.end());
  for (const Group* group : groups().live) {
    if (group->size > 1) result.push_back({group->id, group->entered});
  }
  return result;
}

void Group::check_open(const char* op) const {
  if (comm == MPI_COMM_NULL) {
    fail<CommError>("{}: the Environment has ended; keep it alive while ranks communicate", op);
  }
}

void Group::check_rank(const char* op, const char* role, int value) const {
  if (value < 0 || value >= size) {
    fail<ValueError>("{}: {} {} is not among the ranks 0 to {}", op, role, value, size - 1);
  }
}

}  // namespace hearth::detail
