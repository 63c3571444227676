// Whole runs of DASO: against a serial simulation, and by their traffic and their loss.

#include <algorithm>
#include <hearth/core/mpi.hpp>
#include <set>
#include <thread>

#include "optim/daso_simulation.hpp"
#include "optim/lenet.hpp"

namespace hearth::test {
namespace {

using namespace optim;

HEARTH_DEVICE_SUITE(DasoTraining);

std::vector<std::vector<int>> nodes_of(std::optional<int> ranks_per_node) {
  std::vector<std::vector<int>> nodes;
  for (int r = 0; r < ranks(); ++r) {
    const std::size_t node = ranks_per_node ? r / *ranks_per_node : Communicator().node_of(r);
    nodes.resize(std::max(nodes.size(), node + 1));
    nodes[node].push_back(r);
  }
  return nodes;
}

void expect_to_follow_the_simulation(std::optional<int> ranks_per_node, DType wire) {
  const auto nodes = nodes_of(ranks_per_node);
  SCOPED_TRACE(testing::PrintToString(nodes) + " in " + testing::PrintToString(wire));
  DASOOptions options = daso_plan_options(ranks_per_node);
  options.downcast_type = wire;
  PlannedJob job(options);
  EXPECT_EQ(job.daso.comm().node_count(), std::ssize(nodes));
  EXPECT_EQ(job.daso.node_comm().size(), std::ssize(nodes.at(job.daso.comm().node())));
  const Values start = parameters_of(job.net);

  // The ranks compare afterwards, so that the test adds no synchronisation to the run.
  const std::vector<Values> history = job.take_steps();
  Values joined;
  Values at_epoch_ends;
  for (Index step = 0; step < std::ssize(history); ++step) {
    const Values& contents = history[step];
    joined.insert(joined.end(), contents.begin(), contents.begin() + std::ssize(start));
    if (daso_plan()[step].batch != daso_plan()[step].last_batch) continue;
    at_epoch_ends.insert(at_epoch_ends.end(), contents.begin(), contents.end());
  }
  EXPECT_TRUE(same_on_all_ranks(at_epoch_ends));
  const std::vector<Values> all = from_all_ranks(joined);
  if (rank() != 0) return;

  DasoSimulation simulation(nodes, wire, start);
  for (Index step = 0; step < std::ssize(history); ++step) {
    std::vector<Values> actual;
    for (const Values& of_rank : all) {
      const auto first = of_rank.begin() + step * std::ssize(start);
      actual.emplace_back(first, first + std::ssize(start));
    }
    ASSERT_TRUE(simulation.follow(step, actual));
  }
  // Otherwise a wrong rounding could hide behind the wider bound.
  EXPECT_GT(simulation.strict_share(), 0.25);
}

TEST_P(DasoTraining, SeveralNodesFollowTheSimulation) {
  if (ranks() == 1) GTEST_SKIP() << "needs two ranks";
  // 3 ranks give 3x1 and 2+1, 4 give 4x1 and 2x2, and 8 give 4x2 and 2x4.
  for (const int ranks_per_node : std::set{ranks() <= 4 ? 1 : 2, half_the_ranks()}) {
    for (const DType wire : {bfloat16, float16, float32})
      expect_to_follow_the_simulation(ranks_per_node, wire);
  }
}

TEST_P(DasoTraining, OneNodeFollowsTheSimulation) {
  expect_to_follow_the_simulation(ranks(), bfloat16);
}

TEST_P(DasoTraining, DetectedNodesFollowTheSimulation) {
  expect_to_follow_the_simulation(std::nullopt, bfloat16);
}

TEST_P(DasoTraining, ChunksAndGroupsNeverChangeTheBits) {
  const auto expect_same_bits = [](int ranks_per_node, DType wire, Index chunk_size) {
    DASOOptions options = daso_plan_options(ranks_per_node);
    options.downcast_type = wire;
    const std::vector<Values> expected = PlannedJob(options).take_steps();
    options.sending_chunk_size = chunk_size;
    options.use_mpi_groups = false;
    EXPECT_EQ(PlannedJob(options).take_steps(), expected) << "chunks of " << chunk_size;
  };
  expect_same_bits(half_the_ranks(), bfloat16, 1);
  // The order of a sum shows only with three nodes or more, and best in float32.
  expect_same_bits(ranks() <= 4 ? 1 : 2, float32, 5);
}

TEST_P(DasoTraining, SmallUpdatesSurviveSixteenBits) {
  if (ranks() != 2 && ranks() != 3) GTEST_SKIP() << "runs on 2 and 3 ranks";
  struct Weight : nn::Module {
    Tensor forward(const Tensor& x) override { return sum(x * value); }
    Tensor& value = register_parameter("value", Tensor::ones({1}));
  };
  DasoJob<Weight> job({.total_epochs = 1, .ranks_per_node = half_the_ranks()}, {.lr = 1e-4});
  job.daso.set_last_batch(999);
  for (int step = 0; step < 1000; ++step) {
    job.daso.zero_grad();
    job.model(Tensor::ones({1})).backward();
    job.daso.step();
  }
  // Each update is rounded to bfloat16, by at most 2^-8 of itself.
  EXPECT_NEAR(job.net.value.item<double>(), 0.9, 0.1 * 0x1p-8);
}

TEST_P(DasoTraining, OneBlockingNodeIsDataParallel) {
  DasoJob<Regression> job({.total_epochs = 1, .ranks_per_node = ranks()},
                          {.lr = 0.1, .momentum = 0.9}, 1U);
  job.daso.set_last_batch(5);
  Regression net(1);
  SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9});
  DataParallelOptimizer optimizer(sgd);
  nn::DataParallel model(net, job.daso.node_comm(), optimizer);
  for (unsigned step = 0; step < 6; ++step) {
    const Tensor x = random_tensor({1 + rank() % 3, Regression::inputs}, 10 * step + rank());
    job.daso.zero_grad();
    mean(tanh(job.model(x))).backward();
    job.daso.step();
    optimizer.zero_grad();
    mean(tanh(model(x))).backward();
    optimizer.step();
    EXPECT_EQ(parameters_of(job.net), parameters_of(net)) << step;
  }
}

TEST_P(DasoTraining, OnlyExchangesCrossNodes) {
  if (ranks() == 1) GTEST_SKIP() << "needs two ranks";
  for (const DType wire : {bfloat16, float32}) {
    DasoJob<nn::Linear> job({.total_epochs = 1,
                             .warmup_epochs = 0,
                             .cooldown_epochs = 0,
                             .downcast_type = wire,
                             .ranks_per_node = half_the_ranks()},
                            {}, 200, 100);
    GradScaler scaler;
    job.daso.add_scaler(scaler);
    job.daso.set_last_batch(11);
    const Tensor x = random_tensor({2, 200}, rank());
    double own = 0;
    for (int batch = 0; batch < 12; ++batch) {
      const CommunicationStats before = communication_stats();
      job.daso.zero_grad();
      scaler.scale(mean(job.model(x))).backward();
      job.daso.step();
      const Index bytes = (communication_stats() - before).internode_bytes;
      const bool sends_or_merges = batch % 4 < 2 || batch == 11;
      EXPECT_TRUE(sends_or_merges || bytes == 0) << bytes << " bytes in batch " << batch;
      own += static_cast<double>(bytes);
    }
    double sent = 0;
    for (const Values& of_rank : from_all_ranks({own})) sent += of_rank[0];
    // Batches 0, 4, 8 and 11 send the model once each way.
    const auto payload = static_cast<double>(Index{4} * 2 * 20100 * itemsize(wire));
    EXPECT_GE(sent, payload);
    // In a roll call each rank tells each other 56 bytes, and in five up to 48 more. There are four
    // at the start, and two for each exchange. NCCL takes two more for each, and a ticket of 128.
    const int overhead = (4 + 4 * 2) * 56 + 5 * 48 + (device().is_cpu() ? 0 : 4 * 2 * 56 + 128);
    EXPECT_LE(sent, payload + overhead * ranks() * (ranks() - 1));
  }
}

TEST_P(DasoTraining, AnExchangeProceedsWhileARankComputes) {
  if (ranks() == 1) GTEST_SKIP() << "needs two ranks";
  DasoJob<nn::Linear> job(
      {.total_epochs = 1, .warmup_epochs = 0, .cooldown_epochs = 0, .ranks_per_node = 1}, {}, 1100,
      1000);
  job.daso.set_last_batch(9);
  const Communicator aside = Communicator::world().duplicate();
  MPI_Comm outside_hearth = to_mpi(aside);
  const auto step = [&] {
    job.daso.zero_grad();
    mean(job.model(random_tensor({2, 1100}, rank()))).backward();
    job.daso.step();
  };
  step();
  // The others merge, which needs rank 0's data, while it makes no call that could send it.
  if (rank() > 0) step();
  MPI_Request merged = MPI_REQUEST_NULL;
  MPI_Ibarrier(outside_hearth, &merged);
  for (int done = 0; done == 0; std::this_thread::yield())
    MPI_Test(&merged, &done, MPI_STATUS_IGNORE);
  if (rank() == 0) step();
  job.daso.epoch_loss_logic(1.0);
  EXPECT_TRUE(same_on_all_ranks(job.net.bias.tolist<double>()));
}

void expect_lenet_to_learn(DASOOptions options, bool mixed_precision) {
  constexpr Index batches = 20;
  options.ranks_per_node = half_the_ranks();
  random::seed(0);
  DasoJob<LeNet> job(options, {.lr = 0.1});
  GradScaler scaler({.enabled = mixed_precision});
  if (mixed_precision) job.daso.add_scaler(scaler);
  job.daso.set_last_batch(batches - 1);

  // A pattern that can be learnt, with a mean square near 1/3, under noise with one of 1/48.
  const Tensor x = random_tensor({batches, 2, 1, 32, 32}, 10 + rank());
  const Tensor y = random_tensor({10}, 1) + random_tensor({batches, 2, 10}, 100 + rank()) * 0.25;
  Values losses;
  for (Index epoch = 0; epoch < options.total_epochs; ++epoch) {
    double epoch_loss = 0;
    for (Index batch = 0; batch < batches; ++batch) {
      job.daso.zero_grad();
      const Tensor loss = [&] {
        const auto scope = autocast(float16, mixed_precision);
        return nn::functional::mse_loss(job.model(x[batch]), y[batch]);
      }();
      scaler.scale(loss).backward();
      job.daso.step();
      epoch_loss += loss.item<double>() / batches;
    }
    job.daso.epoch_loss_logic(epoch_loss);
    losses.push_back(epoch_loss);
  }
  EXPECT_LT(losses.back(), losses.front() / 2);
  EXPECT_TRUE(same_on_all_ranks(contents_of(job.net)));
}

TEST_P(DasoTraining, LeNetLearnsThroughAWholeCycle) {
  if (ranks() != 2 && ranks() != 8) GTEST_SKIP() << "runs on 2 and 8 ranks";
  expect_lenet_to_learn({.total_epochs = 20,
                         .warmup_epochs = 1,
                         .cooldown_epochs = 1,
                         .stability_level = 0.9999,
                         .max_global_skips = 8},
                        false);
}

TEST_P(DasoTraining, LeNetLearnsInMixedPrecision) {
  if (ranks() != 2 && ranks() != 8) GTEST_SKIP() << "runs on 2 and 8 ranks";
  expect_lenet_to_learn({.total_epochs = 4,
                         .warmup_epochs = 2,
                         .cooldown_epochs = 1,
                         .stability_level = 0.9999,
                         .max_global_skips = 8,
                         .sending_chunk_size = 61194,
                         .downcast_type = float16,
                         .use_mpi_groups = false},
                        true);
}

}  // namespace
}  // namespace hearth::test
