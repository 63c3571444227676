// Collectives on declared nodes, their counters, and the path from GPU to GPU.

#include <bit>
#include <cstdlib>
#include <hearth/core/tensor_functions.hpp>
#include <set>
#include <thread>

#include "comm/fixtures.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(CommNodes);

/// The real nodes, one rank each, pairs, and a last node with a single rank.
std::vector<Communicator> layouts() {
  const Communicator world;
  std::vector<Communicator> all = {world};
  for (const int count : std::set{1, 2, std::max(1, world.size() - 1)}) {
    all.push_back(world.with_ranks_per_node(count));
  }
  return all;
}

float rounded(float value, std::optional<DType> wire) {
  if (wire == float16) return Half(value);
  return wire == bfloat16 ? static_cast<float>(BFloat16(value)) : value;
}

double weight_of(int rank) { return 1.0 / (rank + 3); }

/// Sums each node's terms in rank order, and then the nodes' sums in their order.
Tensor serial_sum(const Communicator& comm, Index count, std::optional<DType> wire) {
  const bool ranks_are_nodes = wire && comm.node_count() == 1;
  std::vector<std::vector<float>> nodes(ranks_are_nodes ? comm.size() : comm.node_count(),
                                        std::vector<float>(count));
  for (int r = 0; r < comm.size(); ++r) {
    const Values values = random_values(count, r);
    for (Index i = 0; i < count; ++i) {
      const volatile float term = static_cast<float>(weight_of(r)) * static_cast<float>(values[i]);
      nodes[ranks_are_nodes ? r : comm.node_of(r)][i] += term;
    }
  }
  if (comm.size() == 1) wire.reset();
  std::vector<float> total(count);
  for (Index i = 0; i < count; ++i) {
    for (const std::vector<float>& node : nodes) total[i] += rounded(node[i], wire);
    total[i] = rounded(total[i], wire);
  }
  return Tensor::from_vector(total, {}, {.device = cpu});
}

/// What all ranks together send during `work`.
CommunicationStats sent_by_all(const std::function<void()>& work) {
  const CommunicationStats before = communication_stats();
  work();
  const CommunicationStats own = communication_stats() - before;
  Index bytes[] = {own.intranode_bytes, own.internode_bytes, own.nccl_bytes};
  Communicator::world().allreduce(Tensor::from_memory(bytes, {3}, int64));
  return {bytes[0], bytes[1], bytes[2]};
}

/// Each collective that can be relayed, on data too long for the roll call.
std::vector<Tensor> results_of_short_blocks(const Communicator& comm) {
  const Index count = 64 * comm.size() + 17;
  const auto own = [&] {
    return Tensor::from_vector(random_values(count, comm.rank()), {}, {float32, cpu});
  };
  std::vector<Tensor> results = {own(), own(), own(), own(), own()};
  comm.allreduce(results[0]);
  comm.weighted_sum(results[1], weight_of(comm.rank()), bfloat16);
  comm.reduce(results[2], Reduce::Max, comm.size() / 2);
  comm.scan(results[3]);
  comm.exscan(results[4]);
  results.push_back(comm.reduce_scatter(own()));
  results.push_back(comm.alltoall(own().narrow(0, 0, 3 * comm.size()).reshape({-1, 3})));
  return results;
}

/// Sends everything as messages of its own, and none in the roll call.
detail::CommLimits relaying_by(int radix) {
  detail::CommLimits limits = detail::comm_limits();
  limits.segment_bytes = limits.roll_call_bytes = 0;
  limits.relay_radix = radix;
  return limits;
}

TEST(CommRelay, ChangesNoBit) {
  const Communicator world;
  if (world.size() < 5) GTEST_SKIP() << "so few ranks send directly";
  const ScopedLimits direct(relaying_by(world.size()));
  for (const int ranks_per_node : {world.size(), 1, 2}) {
    const Communicator comm = world.with_ranks_per_node(ranks_per_node);
    const std::vector<Tensor> expected = results_of_short_blocks(comm);
    for (const int radix : {2, 3}) {
      const ScopedLimits relayed(relaying_by(radix));
      const std::vector<Tensor> found = results_of_short_blocks(comm);
      for (std::size_t i = 0; i < found.size(); ++i) {
        EXPECT_EQ(found[i].tolist<double>(), expected[i].tolist<double>()) << i;
      }
    }
  }
}

TEST(CommRelay, SendsAMessageARound) {
  const ScopedLimits relayed(relaying_by(2));
  const Communicator comm = Communicator::world().with_ranks_per_node(1);
  if (comm.size() < 5) GTEST_SKIP() << "so few ranks send directly";
  for (const std::optional<DType> wire : {std::optional<DType>(), std::optional(bfloat16)}) {
    const Tensor x = Tensor::ones({64 * comm.size()}, {float32, cpu});
    const Index before = communication_stats().messages;
    comm.weighted_sum(x, 1, wire);
    // The roll call, the slices' way to their owners, and their way back.
    const auto rounds = std::bit_width(static_cast<unsigned>(comm.size() - 1));
    EXPECT_EQ(communication_stats().messages - before, 3 * rounds);
    EXPECT_EQ(x.tolist<double>(), Values(x.size(), comm.size()));
  }
}

TEST(CommDeclaredNodes, HoldForCommunicatorsMadeFromThem) {
  const Communicator world;
  const Communicator pairs = world.with_ranks_per_node(2);
  EXPECT_EQ(pairs.node_count(), (world.size() + 1) / 2);
  EXPECT_EQ(pairs.node(), world.rank() / 2);
  EXPECT_EQ(pairs.local_rank(), world.rank() % 2);
  EXPECT_EQ(pairs.duplicate().node(), pairs.node());
  const Communicator alike = pairs.split(world.rank() % 2);
  EXPECT_EQ(alike.node_count(), alike.size());
  EXPECT_TRUE(throws<ValueError>("at least 1", [&] { world.with_ranks_per_node(world.rank()); }));
  if (world.size() == 1) return;
  EXPECT_TRUE(throws<CommError>("disagree", [&] { world.with_ranks_per_node(world.rank() + 1); }));
}

TEST_P(CommNodes, WeightedSumHasTheBitsOfASerialLoop) {
  for (const Communicator& comm : layouts()) {
    for (const auto wire : {std::optional<DType>(), {bfloat16}, {float16}}) {
      for (const Index count : {7, 9003}) {
        SCOPED_TRACE(testing::Message() << comm.node_count() << " nodes, " << count << " as "
                                        << wire.value_or(float32));
        const Tensor reference = serial_sum(comm, count, wire);
        in_every_memory(comm, random_tensor({count}, comm.rank()), [&](const Tensor& x) {
          const Tensor y = x.clone();
          const CommunicationStats before = communication_stats();
          Pending<Tensor> pending = comm.iweighted_sum(x, weight_of(comm.rank()), wire);
          comm.weighted_sum(y, weight_of(comm.rank()), wire);
          EXPECT_TRUE(array_equal(pending.wait(), y));
          // Within a node NCCL chooses the order, so each partial sum below 1 may round otherwise.
          const bool any_order =
              !wire && comm.node_count() == 1 && (communication_stats() - before).nccl_bytes > 0;
          EXPECT_TRUE(any_order ? near(y.to(cpu), reference, comm.size() * 0x1p-24)
                                : testing::AssertionResult(array_equal(y.to(cpu), reference)));
          EXPECT_TRUE(all(comm.allgather(y) == y));
        });
      }
    }
  }
}

TEST_P(CommNodes, InterleavedNodesAndOtherDtypes) {
  const Communicator world;
  // Ranks 0, 2, 4... come first, so a node's ranks are not neighbours.
  const Communicator comm = world.with_ranks_per_node(2).split(0, world.rank() % 2);
  constexpr Index count = 20001;
  Values sums(count);
  Values largest(count);
  for (int r = 0; r < comm.size(); ++r) {
    for (Index i = 0; i < count; ++i) {
      sums[i] += element(r, i);
      largest[i] = std::max(largest[i], element(r, i));
    }
  }
  for (const DType dtype : {int8, int64, bfloat16, float16, float64}) {
    const Tensor x = Tensor::from_vector(elements(comm.rank(), count), {}, {dtype});
    const Tensor y = x.clone();
    const Tensor z = x.clone();
    comm.allreduce(x);
    comm.allreduce(y, Reduce::Max);
    EXPECT_TRUE(near(x, sums)) << dtype;
    EXPECT_TRUE(near(y, largest)) << dtype;
    if (!is_floating(dtype)) continue;
    comm.weighted_sum(z, 1, float16);
    EXPECT_TRUE(near(z, sums)) << dtype;
  }
}

TEST_P(CommNodes, SixteenBitSumsAreRoundedOnce) {
  const Communicator comm = Communicator::world().with_ranks_per_node(2);
  const Tensor x = Tensor::full({20000}, comm.rank() == 0 ? 256 : 1, {bfloat16});
  comm.allreduce(x);
  EXPECT_TRUE(near(x, Values(20000, BFloat16(static_cast<float>(255 + comm.size())))));
}

TEST_P(CommNodes, LongDataTakesSeveralRounds) {
  const Communicator comm = Communicator::world().with_ranks_per_node(2);
  if (comm.size() != 3 || detail::comm_limits().message_bytes < (1 << 20)) {
    GTEST_SKIP() << "runs on 3 ranks, with long messages";
  }
  const Tensor positions = Tensor::arange((Index{1} << 22) + 70, {float64});
  const Tensor x = positions * (comm.rank() + 1);
  for (const Tensor& y : {x.clone(), device().is_cpu() ? shared(comm, x) : x}) {
    comm.allreduce(y);
    EXPECT_TRUE(array_equal(y, positions * 6));
  }
}

TEST_P(CommNodes, DataCrossesBetweenNodesAsSeldomAsItCan) {
  constexpr Index count = 70000;
  for (const Communicator& comm : layouts()) {
    const Index others = comm.node_count() - 1;
    const Tensor x = Tensor::ones({count});
    comm.allreduce(x);
    const auto expect_copies = [&](Index copies, Index bytes, const std::function<void()>& work) {
      const Index sent = sent_by_all(work).internode_bytes;
      const Index roll_calls = others == 0 ? 0 : Index{128} * comm.size() * comm.size();
      EXPECT_GE(sent, copies * bytes);
      EXPECT_LE(sent, copies * bytes + roll_calls);
    };
    expect_copies(2 * others, 4 * count, [&] { comm.allreduce(x); });
    expect_copies(2 * others, 2 * count, [&] { comm.weighted_sum(x, 1, bfloat16); });
    const int root = comm.size() - 1;
    x.copy_(Tensor::from_vector(elements(comm.rank(), count)));
    expect_copies(others, 4 * count, [&] { comm.broadcast(x, root); });
    EXPECT_TRUE(near(x, elements(root, count)));
  }
}

TEST_P(CommNodes, CountersTellNodesApart) {
  const Communicator comm = Communicator::world().with_ranks_per_node(2);
  if (comm.size() < 3) GTEST_SKIP() << "needs two nodes and a pair";
  const Tensor x = Tensor::ones({50000}, {uint8});
  const auto sent_to = [&](int destination) {
    return sent_by_all([&] {
      if (comm.rank() == 0) comm.send(x, destination);
      if (comm.rank() == destination) comm.recv(x, 0);
    });
  };
  const CommunicationStats near_by = sent_to(1);
  const CommunicationStats far_off = sent_to(2);
  EXPECT_NEAR(near_by.intranode_bytes, 50000, 32);
  EXPECT_EQ(near_by.internode_bytes, 0);
  EXPECT_EQ(far_off.internode_bytes, near_by.intranode_bytes);
  EXPECT_EQ(far_off.intranode_bytes, 0);
}

TEST(CommCounters, WaitingIsCounted) {
  const Communicator comm;
  if (comm.size() == 1) GTEST_SKIP() << "needs a rank to wait for";
  const double before = communication_stats().wait_seconds;
  if (comm.rank() == 0) comm.send(Tensor::ones({}), 1);
  if (comm.rank() == 1) {
    comm.recv(Tensor::ones({}), 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  comm.barrier();
  EXPECT_TRUE(comm.rank() != 0 || communication_stats().wait_seconds > before);
}

TEST_P(CommNodes, AWireIsCheckedOnAllRanks) {
  const Communicator comm;
  const Tensor x = Tensor::ones({3});
  EXPECT_TRUE(throws<TypeError>("wire", [&] { comm.weighted_sum(x, 1, int8); }));
  if (comm.size() == 1) return;
  EXPECT_TRUE(throws<CommError>(
      "sent as bfloat16", [&] { comm.weighted_sum(x, 1, comm.rank() == 0 ? bfloat16 : float32); }));
}

TEST_P(CommNodes, CommunicatorsMayStartInAnyOrder) {
  const Communicator world;
  const Communicator pairs = world.with_ranks_per_node(2);
  const std::vector<Communicator> comms = {world.duplicate(), pairs, pairs.split(pairs.node()),
                                           pairs.split(pairs.local_rank())};
  for (int round = 0; round < 8; ++round) {
    std::vector<Pending<Tensor>> sums(comms.size());
    for (std::size_t turn = 0; turn < comms.size(); ++turn) {
      const std::size_t number = (turn + Index{world.rank()} * round) % comms.size();
      sums[number] = comms[number].iallreduce(Tensor::full({30000}, round, {float32}));
    }
    for (std::size_t number = 0; number < comms.size(); ++number) {
      EXPECT_TRUE(all(sums[number].wait() == round * comms[number].size()));
    }
  }
}

TEST_P(CommNodes, OneRankMayKeepItsDataOnTheHost) {
  const Communicator comm;
  const Tensor x = Tensor::ones({30000}, {.device = comm.rank() == 0 ? cpu : device()});
  EXPECT_EQ(sent_by_all([&] { comm.allreduce(x); }).nccl_bytes, 0);
  EXPECT_TRUE(all(x == comm.size()));
}

TEST_P(CommNodes, RanksWithGpusOfTheirOwnUseNccl) {
  const Communicator comm;
  if (device().is_cpu() || comm.size() == 1 || std::getenv("HEARTH_TEST_REQUIRE_NCCL") == nullptr) {
    GTEST_SKIP() << "needs GPU ranks and HEARTH_TEST_REQUIRE_NCCL";
  }
  const Index others = comm.size() - 1;
  const Tensor x = Tensor::ones({comm.size(), 30000});
  const auto carried = [](const std::function<void()>& work) {
    return sent_by_all(work).nccl_bytes;
  };
  EXPECT_EQ(carried([&] { comm.allreduce(x); }), 2 * others * x.nbytes());
  EXPECT_EQ(carried([&] { comm.broadcast(x); }), others * x.nbytes());
  EXPECT_EQ(carried([&] { comm.alltoall(x); }), others * x.nbytes());
  EXPECT_EQ(carried([&] { comm.reduce_scatter(x); }), others * x.nbytes());
  EXPECT_EQ(carried([&] { comm.allgatherv(x.narrow(0, 0, comm.rank() == 0 ? 1 : 0)); }),
            others * x[0].nbytes());
}

}  // namespace
}  // namespace hearth::test
