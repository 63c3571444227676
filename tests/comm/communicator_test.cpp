#include <array>
#include <cstring>
#include <fstream>
#include <hearth/core/mpi.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <thread>

#include "comm/fixtures.hpp"
#include "runtime/placement.hpp"
#include "support/memory.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::test {
namespace {

int total(const Communicator& comm, int value) {
  const Tensor x = Tensor::full({}, value);
  comm.allreduce(x);
  return x.item<int>();
}

int shared_mappings() {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/dev/shm/hearth-") != std::string::npos) ++count;
  }
  return count;
}

TEST(CommGroups, SplitOrdersByKey) {
  const Communicator world;
  const Communicator part = world.split(-(world.rank() % 2), -world.rank());
  Values members;
  for (int r = world.size() - 1; r >= 0; --r) {
    if (r % 2 == world.rank() % 2) members.push_back(r);
  }
  EXPECT_TRUE(near(part.allgather(Tensor::full({}, world.rank())), members));
  EXPECT_EQ(members.at(part.rank()), world.rank());
  EXPECT_EQ(part.same_ranks(world), world.size() == 1);
  EXPECT_TRUE(world.duplicate().same_ranks(world));
  EXPECT_NE(world.duplicate(), world);
  EXPECT_EQ(Communicator::world(), world);
  EXPECT_EQ(total(Communicator::self(), 5), 5);
  EXPECT_EQ(even_counts(7, 3), (Counts{3, 2, 2}));
}

TEST(CommGroups, NodesAreThoseOfMpi) {
  const Communicator comm = Communicator::world().split(0, -Communicator::world().rank());
  MPI_Comm raw = MPI_COMM_NULL;
  MPI_Comm_split_type(to_mpi(comm), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &raw);
  const Communicator node = from_mpi(raw);
  MPI_Comm_free(&raw);
  EXPECT_EQ(comm.local_rank(), node.rank());
  EXPECT_EQ(comm.local_size(), node.size());
  EXPECT_EQ(comm.node_of(0), 0);
  EXPECT_EQ(comm.node_count(), total(comm, node.rank() == 0 ? 1 : 0));
  EXPECT_TRUE(comm.split(comm.node()).same_ranks(node));
  EXPECT_TRUE(throws<ValueError>("MPI_COMM_NULL", [] { from_mpi(MPI_COMM_NULL); }));
}

TEST(CommGroups, DroppedOnesAreFreed) {
  const Communicator world;
  const int mappings = shared_mappings();
  // MPICH has room for 2048 communicators.
  for (int i = 0; i < (world.size() <= 2 ? 2500 : 20); ++i) {
    const Communicator copy = world.duplicate();
    copy.allreduce(copy.empty_shared({2000}, float32).zero_());
  }
  EXPECT_EQ(shared_mappings(), mappings);
}

TEST(CommRequests, MayBeAwaitedInAnyOrder) {
  const Communicator world;
  const std::array comms = {world, world.duplicate()};
  std::array<Pending<Tensor>, 6> pending;
  for (int step = 0; step < 6; ++step) {
    // Odd ranks take the communicators in the other order.
    const int i = world.rank() % 2 == 0 ? step : step ^ 1;
    pending.at(i) = comms.at(i % 2).iallreduce(Tensor::full({i * 9000 + 1}, i));
  }
  for (int step = 0; step < 6; ++step) {
    const int i = (step + world.rank()) % 6;
    EXPECT_TRUE(all(pending.at(i).wait() == i * world.size()));
    EXPECT_TRUE(pending.at(i).test());
  }
}

TEST(CommRequests, AdvanceWithoutCalls) {
  const Communicator comm;
  const Communicator signal = comm.duplicate();
  Pending<Tensor> pending = comm.iallreduce(Tensor::ones({300000}));
  // The others get there only if the part of rank 0 advances while it is outside Hearth.
  if (comm.rank() != 0) pending.wait();
  MPI_Barrier(to_mpi(signal));
  while (!pending.test()) std::this_thread::yield();
  EXPECT_TRUE(all(pending.wait() == comm.size()));
}

TEST(CommRequests, WaitIfDroppedExceptWhileUnwinding) {
  const Communicator comm;
  const Tensor x = strided(Tensor::ones({5}));
  static_cast<void>(comm.iallreduce(x));
  EXPECT_TRUE(all(x == comm.size()));

  const Communicator other = comm.duplicate();
  if (comm.rank() == 0) {
    EXPECT_TRUE(throws<ValueError>("stop", [&] {
      const Pending<Tensor> pending = other.iallreduce(Tensor::ones({5000}));
      const Pending<Tensor> never_sent = other.irecv(Tensor::ones({1}), comm.size() - 1, 99);
      throw ValueError("stop");
    }));
  }
  comm.barrier();
  if (comm.rank() != 0) {
    EXPECT_TRUE(all(other.iallreduce(Tensor::ones({5000})).wait() == comm.size()));
  }
}

TEST(CommRequests, WritesAreMarkedAndNotTracked) {
  const Communicator comm;
  const Tensor x = Tensor::ones({3}).requires_grad_();
  EXPECT_FALSE(comm.allgather(x).requires_grad());
  const auto version = detail::impl(x).storage->version.load();
  comm.weighted_sum(x, 2);
  EXPECT_GT(detail::impl(x).storage->version, version);
  EXPECT_TRUE(x.is_leaf());
}

TEST(CommErrors, DifferentCallsAreNamedOnAllRanks) {
  const Communicator comm;
  if (comm.size() == 1) GTEST_SKIP() << "needs two ranks";
  const bool odd_one = comm.rank() == 1;
  const Tensor x = Tensor::ones({3});
  const auto differs = [&](const std::string& text, const std::function<void()>& other) {
    return throws<CommError>(
        "rank 0 called allreduce(float32, 3 elements, sum), but rank 1 called " + text,
        odd_one ? other : [&] { comm.allreduce(x); });
  };
  EXPECT_TRUE(differs("barrier", [&] { comm.barrier(); }));
  EXPECT_TRUE(differs("duplicate", [&] { comm.duplicate(); }));
  EXPECT_TRUE(differs("allreduce(int32", [&] { comm.allreduce(x.astype(int32)); }));
  EXPECT_TRUE(differs("allreduce(float32, 9000", [&] { comm.allreduce(Tensor::ones({9000})); }));
  EXPECT_TRUE(
      differs("allreduce(float32, 3 elements, max", [&] { comm.allreduce(x, Reduce::Max); }));
  EXPECT_TRUE(throws<CommError>("root 1", [&] { comm.broadcast(x, odd_one ? 1 : 0); }));
  EXPECT_TRUE(throws<CommError>("rows of shape (2,)", [&] {
    comm.allgatherv(Tensor::ones({1, odd_one ? 2 : 3}));
  }));

  std::vector<Tensor> outgoing(comm.size());
  if (odd_one) outgoing[0] = x;
  EXPECT_TRUE(throws<CommError>("rank 1 sends 3 of float32 to rank 0, which expects nothing", [&] {
    comm.exchange(outgoing, std::vector<Tensor>(comm.size()));
  }));
  EXPECT_TRUE(near(x, Values{1, 1, 1}));
  EXPECT_EQ(total(comm, 1), comm.size());
}

TEST(CommErrors, BadArgumentsOfOneRankReachAll) {
  const Communicator comm;
  const bool last = comm.rank() == comm.size() - 1;
  const Tensor x = Tensor::ones({1, 2});
  const Counts ones(comm.size(), 1);
  EXPECT_TRUE(throws<ValueError>("allgatherv: expected 1 rows, got shape (3, 2)", [&] {
    comm.allgatherv(last ? Tensor::ones({3, 2}) : x, ones);
  }));
  EXPECT_TRUE(throws<ValueError>("undefined", [&] { comm.allreduce(last ? Tensor() : x); }));
  EXPECT_TRUE(throws<ValueError>("no rows", [&] { comm.gatherv(last ? Tensor::ones({}) : x); }));
  EXPECT_TRUE(throws<ValueError>("source of shape", [&] { comm.scatter(x, x); }));
  EXPECT_TRUE(throws<ValueError>("root -1", [&] { comm.broadcast(x, -1); }));
  EXPECT_TRUE(throws<ValueError>("got 9 counts", [&] { comm.alltoallv(x, Counts(9)); }));
  EXPECT_TRUE(throws<TypeError>("int8", [&] { comm.weighted_sum(x.astype(int8), 1); }));
  EXPECT_TRUE(throws<ValueError>("tag -1", [&] { comm.send(x, 0, -1); }));
  EXPECT_TRUE(throws<ValueError>("rank 9", [&] { comm.recv(x, 9); }));
}

TEST(CommErrors, AnUnexpectedMessageIsRefusedAndConsumed) {
  const Communicator comm;
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();
  const Tensor x = Tensor::zeros({2});
  for (const Tensor& sent :
       {Tensor::ones({2}, {int32}), Tensor::ones({90000}), Tensor::ones({1})}) {
    const Request request = comm.isend(sent, (comm.rank() + 1) % comm.size());
    EXPECT_TRUE(throws<CommError>("expected 2 of float32", [&] { comm.recv(x, previous); }));
  }
  EXPECT_TRUE(near(x, Values{0, 0}));
}

TEST(CommErrors, FailTogetherThrowsTheLowestRanksError) {
  const Communicator comm;
  const int lowest = comm.size() / 2;
  comm.fail_together([] {});
  EXPECT_TRUE(throws<IOError>("no file (on rank " + std::to_string(lowest) + ")", [&] {
    comm.fail_together([&] {
      if (comm.rank() == lowest) throw IOError("no file");
      if (comm.rank() > lowest) throw ValueError("another");
    });
  }));
  EXPECT_TRUE(throws<Error>("bad_alloc", [&] {
    comm.fail_together([&] {
      if (comm.rank() == lowest) throw std::bad_alloc();
    });
  }));
}

TEST(CommErrors, AnErrorThatIsPassedOnKeepsItsRank) {
  const Communicator comm;
  const int last = comm.size() - 1;
  std::string message;
  try {
    comm.fail_together([&] {
      comm.fail_together([&] {
        if (comm.rank() == last) throw IOError("no file");
      });
    });
  } catch (const IOError& error) {
    message = error.what();
  }
  EXPECT_EQ(message, "no file (on rank " + std::to_string(last) + ")");
}

TEST(LocalPlacement, CoresAreSharedByTheMasksThatHoldThem) {
  const auto cores = [](int first, int count) {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    for (int core = first; core < first + count; ++core) CPU_SET(core, &mask);
    return mask;
  };
  EXPECT_EQ(detail::core_share(cores(0, 12), std::vector(3, cores(0, 12))), 4);
  EXPECT_EQ(detail::core_share(cores(0, 2), std::vector(7, cores(0, 2))), 1);
  EXPECT_EQ(detail::core_share(cores(0, 8), {cores(0, 8), cores(8, 8)}), 8);
  EXPECT_EQ(detail::core_share(cores(0, 8), {cores(0, 8), cores(0, 8), cores(8, 8)}), 4);
}

TEST(LargeComm, CountsPastTwoToThe31) {
  const Communicator comm;
  constexpr Index count = (Index{1} << 31) + 8;
  if (!all_have_memory(count * 5 / 2)) GTEST_SKIP() << "needs 5 GiB of memory for each rank";
  const Tensor x = Tensor::empty({count}, {uint8});
  const auto fill = [&](int body, int tail) {
    std::memset(x.raw_data(), body, count);
    x.data<std::uint8_t>()[count - 1] = tail;
  };
  const auto holds = [](const Tensor& y, int body, int tail) {
    const auto* data = y.data<std::uint8_t>();
    return data[0] == body && std::memcmp(data, data + 1, count - 2) == 0 &&
           data[count - 1] == tail;
  };
  const int last = comm.size() - 1;
  fill(1, 2);
  comm.allreduce(x);
  EXPECT_TRUE(holds(x, comm.size(), 2 * comm.size()));

  fill(comm.rank() + 3, comm.rank());
  comm.broadcast(x, last);
  EXPECT_TRUE(holds(x, last + 3, last));

  fill(comm.rank() + 5, comm.rank());
  if (comm.rank() == last && last > 0) comm.send(x, 0);
  if (comm.rank() == 0 && last > 0) comm.recv(x, last);
  const Tensor own = comm.rank() == 0 ? x.narrow(0, 0, count - last) : x.narrow(0, count - 1, 1);
  EXPECT_TRUE(holds(comm.allgatherv(own), last + 5, last));
}

}  // namespace
}  // namespace hearth::test
