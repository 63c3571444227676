// One rule of DASO a test, on a model whose gradient is its input.

#include <algorithm>
#include <cmath>

#include "optim/daso_job.hpp"

namespace hearth::test {
namespace {

using namespace optim;

HEARTH_DEVICE_SUITE(DasoBehaviour);

/// A few roundings of float32. Shares such as 1/3 make even dyadic values inexact.
constexpr double float32_error = 0x1p-22;
constexpr DASOSkips local_skips{8, 4, 4};

struct Probe : nn::Module {
  explicit Probe(double start = 1, DType dtype = float32)
      : weight(register_parameter("weight", Tensor::full({3}, start, {.dtype = dtype}))),
        frozen(register_parameter("frozen", random_tensor({64}, 1, dtype))),
        level(register_buffer("level", Tensor::full({2}, start, {.dtype = float32}))),
        count(register_buffer("count", Tensor::zeros({}, {.dtype = int64}))),
        mask(register_buffer("mask", Tensor::from_vector(std::vector<float>{0, -INFINITY, 1}))) {
    frozen.requires_grad_(false);
  }

  Tensor forward(const Tensor& x) override { return mean(x * (sum(weight) + sum(frozen))); }

  Tensor &weight, &frozen, &level, &count, &mask;
};

/// On two nodes, and in float32 so that only arithmetic rounds.
DASOOptions blocking() {
  return {.total_epochs = 100,
          .warmup_epochs = 100,
          .downcast_type = float32,
          .local_skip_factor = 2,
          .ranks_per_node = half_the_ranks()};
}

/// The skips start at (4, 1, 1).
DASOOptions cycling() {
  DASOOptions options = blocking();
  options.warmup_epochs = 0;
  return options;
}

struct Job : DasoJob<Probe> {
  explicit Job(const DASOOptions& options, Index last_batch = 99, double start = 1,
               DType dtype = float32)
      : DasoJob(options, {.lr = 1}, start, dtype) {
    daso.set_last_batch(last_batch);
  }

  Tensor loss(double gradient, Index rows = 1) {
    return model(Tensor::full({rows}, gradient, {.dtype = net.weight.dtype()}));
  }

  bool step(double gradient, const GradScaler& scaler = GradScaler({.enabled = false})) {
    daso.zero_grad();
    scaler.scale(loss(gradient)).backward();
    return daso.step();
  }

  /// Ends epochs without progress until the skips are `local_skips`.
  void reach_local_skips() {
    for (int epoch = 0; epoch < 10; ++epoch) daso.epoch_loss_logic(1.0);
    EXPECT_EQ(daso.schedule().skips(), local_skips);
  }

  testing::AssertionResult has_weight(double expected, double tolerance = float32_error) const {
    return near(net.weight, Values(3, expected), tolerance);
  }

  testing::AssertionResult ranks_agree() const { return same_on_all_ranks(contents_of(net)); }
};

int node_of(int rank) { return rank / half_the_ranks(); }
bool on_last_node() { return node_of(rank()) == node_of(ranks() - 1); }
double first_node_share() { return static_cast<double>(half_the_ranks()) / ranks(); }
double last_node_share() { return ranks() == 1 ? 1 : 1 - first_node_share(); }

/// A gradient that differs by rank, and its mean.
double gradient_of(int rank) { return (rank + 1) / 16.0; }
double own_gradient() { return gradient_of(rank()); }
double mean_gradient() { return (ranks() + 1) / 32.0; }

using Change = std::function<void(DASOOptions&)>;

template <class E = ValueError>
testing::AssertionResult refused(const std::string& option, const Change& change,
                                 bool here = true) {
  Probe net;
  SGD sgd(net.parameters());
  DASOOptions options = blocking();
  if (here) change(options);
  return throws<E>(option, [&] { const DASO daso(sgd, options); }) << " for " << option;
}

TEST(DasoRefusals, BadOptions) {
  const std::pair<const char*, Change> changes[] = {
      {"total_epochs", [](auto& o) { o.total_epochs = 0; }},
      {"total_epochs", [](auto& o) { o.total_epochs = -1; }},
      {"warmup_epochs", [](auto& o) { o.warmup_epochs = -1; }},
      {"cooldown_epochs", [](auto& o) { o.cooldown_epochs = -1; }},
      {"stability_level", [](auto& o) { o.stability_level = -0.1; }},
      {"stability_level", [](auto& o) { o.stability_level = NAN; }},
      {"stability_level", [](auto& o) { o.stability_level = INFINITY; }},
      {"max_global_skips", [](auto& o) { o.max_global_skips = -1; }},
      {"sending_chunk_size", [](auto& o) { o.sending_chunk_size = 0; }},
      {"skip_reduction_factor", [](auto& o) { o.skip_reduction_factor = 0; }},
      {"local_skip_factor", [](auto& o) { o.local_skip_factor = 0; }},
      {"ranks_per_node", [](auto& o) { o.ranks_per_node = 0; }}};
  for (const auto& [option, change] : changes) {
    EXPECT_TRUE(refused(option, change));
    EXPECT_TRUE(refused(option, change, is_last_rank()));
  }
  for (const DType dtype : {float64, int16, complex64}) {
    EXPECT_TRUE(refused<TypeError>("downcast_type", [&](auto& o) { o.downcast_type = dtype; }));
  }
}

TEST(DasoRefusals, OptionsThatDifferBetweenRanks) {
  if (ranks() == 1) GTEST_SKIP() << "needs two ranks";
  const std::pair<const char*, Change> changes[] = {
      {"total_epochs", [](auto& o) { ++o.total_epochs; }},
      {"warmup_epochs", [](auto& o) { ++o.warmup_epochs; }},
      {"cooldown_epochs", [](auto& o) { ++o.cooldown_epochs; }},
      {"stability_level", [](auto& o) { o.stability_level += 1e-9; }},
      {"max_global_skips", [](auto& o) { ++o.max_global_skips; }},
      {"sending_chunk_size", [](auto& o) { ++o.sending_chunk_size; }},
      {"downcast_type", [](auto& o) { o.downcast_type = float16; }},
      {"use_mpi_groups", [](auto& o) { o.use_mpi_groups = false; }},
      {"skip_reduction_factor", [](auto& o) { ++o.skip_reduction_factor; }},
      {"local_skip_factor", [](auto& o) { ++o.local_skip_factor; }},
      {"ranks_per_node", [](auto& o) { o.ranks_per_node = ranks(); }},
      {"ranks_per_node", [](auto& o) { o.ranks_per_node.reset(); }}};
  for (const auto& [option, change] : changes) EXPECT_TRUE(refused(option, change, is_last_rank()));
}

TEST(DasoRefusals, AStepNeedsTheLastBatchAndCanThenBeRepeated) {
  DasoJob<Probe> job(blocking(), {.lr = 1});
  EXPECT_FALSE(job.daso.last_batch());
  job.model(Tensor::full({1}, 0.25)).backward();
  EXPECT_TRUE(throws<ValueError>("last_batch", [&] { job.daso.step(); }));
  EXPECT_TRUE(throws<ValueError>("last_batch", [&] { job.daso.set_last_batch(-1); }));
  EXPECT_TRUE(near(job.net.weight, Values(3, 1)));
  job.daso.set_last_batch(0);
  job.daso.step();
  EXPECT_TRUE(near(job.net.weight, Values(3, 0.75), float32_error));
}

TEST(DasoRefusals, AStepNeedsTheRightWrapper) {
  Probe net;
  SGD sgd(net.parameters());
  DASO daso(sgd, blocking());
  daso.set_last_batch(3);
  EXPECT_TRUE(
      throws<TypeError>("DataParallelMultiGPU", [&] { nn::DataParallel(net, daso.comm(), daso); }));
  EXPECT_TRUE(throws<ValueError>("DataParallelMultiGPU", [&] { daso.step(); }));
}

TEST(DasoRefusals, AParameterOutsideTheModel) {
  Probe net;
  SGD sgd({net.weight, Tensor::ones({2}).requires_grad_()});
  DASO daso(sgd, blocking());
  EXPECT_TRUE(throws<ValueError>("parameter", [&] { nn::DataParallelMultiGPU(net, daso); }));
}

TEST(DasoEpochs, TheScheduleGoesByTheMeanLossOrByRankZeros) {
  for (const bool averaged : {false, true}) {
    Job job(cycling());
    // Rank 0's loss falls, while the mean stays at 8.
    for (const double fall : {0, 1, 2, 3}) {
      const double loss = 8 - (rank() == 0 ? fall : 0) + (is_last_rank() ? fall : 0);
      if (fall < 2) {
        job.daso.epoch_loss_logic(loss, averaged);
      } else {
        job.daso.epoch_loss_logic(Tensor::full({}, loss), averaged);
      }
    }
    EXPECT_EQ(job.daso.schedule().epoch(), 4);
    EXPECT_EQ(job.daso.global_skip(), averaged && ranks() > 1 ? 4 : 2) << averaged;
  }
}

TEST(DasoEpochs, OnlyAVerboseRankZeroPrints) {
  for (const bool verbose : {false, true}) {
    DASOOptions options = cycling();
    options.verbose = verbose;
    Job job(options);
    testing::internal::CaptureStdout();
    job.daso.epoch_loss_logic(0.625);
    const std::string text = testing::internal::GetCapturedStdout();
    EXPECT_TRUE(verbose && rank() == 0 ? text.find("0.625") != std::string::npos : text.empty())
        << text;
  }
}

TEST(DasoEpochs, TheBatchIndexWrapsWithoutEndingTheEpoch) {
  Job job(cycling(), 2);
  for (Index step = 0; step < 6; ++step) {
    EXPECT_EQ(job.daso.current_batch(), step % 3);
    job.step(own_gradient());
  }
  EXPECT_EQ(job.daso.schedule().epoch(), 0);
  EXPECT_TRUE(job.ranks_agree());
}

TEST_P(DasoBehaviour, AnEpochLeftEarlyEndsAsIfThatBatchWereTheLast) {
  Job early(cycling());
  Job whole(cycling(), 2);
  for (Job* job : {&early, &whole}) {
    job->reach_local_skips();
    for (int batch = 0; batch < 3; ++batch) job->step(own_gradient());
    job->net.count.fill_(job == &early ? rank() : 0);
    job->daso.epoch_loss_logic(1.0);
    EXPECT_EQ(job->daso.current_batch(), 0);
    EXPECT_TRUE(job->ranks_agree());
  }
  EXPECT_EQ(contents_of(early.net), contents_of(whole.net));
}

TEST_P(DasoBehaviour, WrappingAndSetModelGiveRankZerosModel) {
  Job job(blocking(), 99, 1 + rank());
  EXPECT_TRUE(job.has_weight(1, 0));
  EXPECT_TRUE(job.ranks_agree());
  job.net.weight.detach().fill_(0.1 + rank());
  job.daso.set_model(job.net);
  EXPECT_TRUE(job.has_weight(0.1F, 0));
  job.step(0.0625);
  EXPECT_TRUE(job.has_weight(0.1 - 0.0625));
}

TEST_P(DasoBehaviour, TheSchedulerFollowsEveryStepEvenASkippedOne) {
  Probe net;
  SGD sgd(net.parameters(), {.lr = 1});
  ExponentialLR scheduler(sgd, {.gamma = 0.5});
  DASOOptions options = blocking();
  options.scheduler = &scheduler;
  DASO daso(sgd, options);
  nn::DataParallelMultiGPU model(net, daso);
  GradScaler scaler;
  daso.add_scaler(scaler);
  daso.set_last_batch(1);
  for (int step = 0; step < 4; ++step) {
    daso.zero_grad();
    scaler.scale(model(Tensor::full({1}, step == 2 ? INFINITY : 0.25))).backward();
    EXPECT_EQ(daso.step(), step != 2);
    if (step % 2 == 1) daso.epoch_loss_logic(1.0);
    EXPECT_EQ(scheduler.last_epoch(), step + 1);
  }
  EXPECT_TRUE(near(net.weight, Values(3, 1 - 0.25 * (1 + 0.5 + 0.125)), float32_error));
}

TEST_P(DasoBehaviour, TheSchedulerResumesWithTheState) {
  StateDict saved;
  for (const bool resumes : {false, true}) {
    Probe net;
    SGD sgd(net.parameters(), {.lr = 1});
    ExponentialLR scheduler(sgd, {.gamma = 0.5});
    DASOOptions options = blocking();
    options.scheduler = &scheduler;
    DASO daso(sgd, options);
    const nn::DataParallelMultiGPU model(net, daso);
    daso.set_last_batch(9);
    if (resumes) daso.load_state_dict(saved);
    for (int step = 0; step < 3; ++step) daso.step();
    EXPECT_EQ(scheduler.last_epoch(), resumes ? 6 : 3);
    EXPECT_EQ(scheduler.get_last_lr()[0], resumes ? 0x1p-6 : 0x1p-3);
    saved = daso.state_dict();
  }
  Job without(blocking());
  EXPECT_TRUE(throws<ValueError>("scheduler", [&] { without.daso.load_state_dict(saved); }));
}

TEST_P(DasoBehaviour, MasterWeightsKeepSmallUpdatesThatDifferByNode) {
  DASOOptions options = blocking();
  options.ranks_per_node = 1;
  DasoJob<Probe> job(options, {.lr = 0x1p-10, .master_weights = true}, 1.0, bfloat16);
  job.daso.set_last_batch(99);
  for (int step = 0; step < 64; ++step) {
    job.daso.zero_grad();
    job.model(Tensor::full({1}, own_gradient(), {bfloat16})).backward();
    job.daso.step();
  }
  const double expected = 1 - mean_gradient() / 16;
  EXPECT_TRUE(near(job.sgd.master_of(job.net.weight), Values(3, expected), 64 * 0x1p-25));
  EXPECT_TRUE(array_equal(job.net.weight, job.sgd.master_of(job.net.weight).astype(bfloat16)));
}

TEST_P(DasoBehaviour, WhatTheProgramChangesOnSomeRanksIsAveragedAtAnEpochsEnd) {
  Job job(blocking(), 0);
  job.net.frozen.fill_(own_gradient());
  job.net.weight.detach().fill_(own_gradient());
  job.step(0);
  EXPECT_TRUE(near(job.net.frozen, Values(64, mean_gradient()), float32_error));
  EXPECT_TRUE(job.has_weight(mean_gradient()));
  EXPECT_TRUE(job.ranks_agree());
}

TEST_P(DasoBehaviour, SetModelTakesOnlyTheWrappedModule) {
  Job job(blocking());
  job.daso.set_model(job.model);
  EXPECT_TRUE(job.daso.state_dict().contains("anchors.weight"));
  Probe other;
  EXPECT_TRUE(throws<ValueError>("another module", [&] { job.daso.set_model(other); }));
}

TEST_P(DasoBehaviour, ADifferenceBeyondFloat16IsNamed) {
  if (ranks() == 1) GTEST_SKIP() << "needs two nodes";
  DASOOptions options = blocking();
  options.downcast_type = float16;
  Job job(options);
  EXPECT_TRUE(throws<ValueError>("on node 1, \"weight\" has moved further than float16",
                                 [&] { job.step(on_last_node() ? 1e5 : 0); }));
  EXPECT_TRUE(all(isfinite(job.net.weight)));
}

TEST_P(DasoBehaviour, AnOverflowSkipsTheUpdateOnItsNodeAlone) {
  for (const bool added : {true, false}) {
    SCOPED_TRACE(added ? "add_scaler" : "GradScaler::step");
    GradScaler scaler({.init_scale = 1024, .growth_interval = 2});
    Job job(blocking());
    if (added) job.daso.add_scaler(scaler);
    const auto step = [&](double gradient) {
      if (added) return job.step(gradient, scaler);
      job.daso.zero_grad();
      scaler.scale(job.loss(gradient)).backward();
      const bool stepped = scaler.step(job.daso);
      scaler.update();
      return stepped;
    };
    EXPECT_EQ(step(is_last_rank() ? INFINITY : 0.25), !on_last_node());
    EXPECT_EQ(scaler.get_scale(), on_last_node() ? 512 : 1024);
    const double expected = 1 - 0.25 * (1 - last_node_share());
    EXPECT_TRUE(job.has_weight(expected));

    EXPECT_TRUE(step(0.25));
    EXPECT_EQ(scaler.get_scale(), on_last_node() ? 512 : 2048);
    EXPECT_TRUE(job.has_weight(expected - 0.25));
    EXPECT_TRUE(job.ranks_agree());
  }
}

TEST_P(DasoBehaviour, ANodeAgreesOnAnOverflowInALocalStepToo) {
  GradScaler scaler({.init_scale = 1024});
  Job job(cycling());
  job.daso.add_scaler(scaler);
  job.reach_local_skips();
  job.step(0, scaler);
  EXPECT_EQ(job.step(is_last_rank() ? NAN : own_gradient(), scaler), !on_last_node());
  EXPECT_EQ(scaler.get_scale(), on_last_node() ? 512 : 1024);
  EXPECT_TRUE(job.has_weight(on_last_node() ? 1 : 1 - own_gradient()));
  EXPECT_EQ(job.daso.current_batch(), 2);
}

TEST_P(DasoBehaviour, GradientsUnscaledForClippingAreNotUnscaledAgain) {
  GradScaler scaler;
  Job job(blocking());
  job.daso.add_scaler(scaler);
  for (const double gradient : {0.125, 8.0}) {
    job.daso.zero_grad();
    scaler.scale(job.loss(gradient)).backward();
    scaler.unscale_(job.daso);
    nn::utils::clip_grad_value_(job.net.parameters(), 0.25);
    EXPECT_TRUE(job.daso.step());
  }
  EXPECT_TRUE(job.has_weight(1 - 0.125 - 0.25));
}

TEST_P(DasoBehaviour, ANonFiniteParameterFailsAllRanksAtTheMerge) {
  for (const double bad : {NAN, INFINITY}) {
    // Cycling, it misses the exchange of batch 0, leaves with batch 4 and arrives with batch 5.
    for (const auto& [options, failing] : {std::pair(blocking(), 1), {cycling(), 5}}) {
      Job job(options);
      const auto step = [&](int batch) {
        job.daso.zero_grad();
        job.loss(batch == 1 && is_last_rank() ? bad : 0.0625).backward();
        job.daso.step();
      };
      for (int batch = 0; batch < failing; ++batch) EXPECT_NO_THROW(step(batch)) << batch;
      std::string message;
      try {
        step(failing);
      } catch (const ValueError& error) {
        message = error.what();
      }
      EXPECT_NE(message.find("not finite"), std::string::npos) << message;
      EXPECT_NE(message.find("weight"), std::string::npos) << message;
    }
  }
}

TEST_P(DasoBehaviour, AStopRequestReachesAllRanksWithTheNextExchange) {
  const auto expect_stop = [](Job& job, int asked_before, int stops_after) {
    for (int batch = 0; batch <= stops_after + 1; ++batch) {
      if (batch == asked_before && is_last_rank()) job.daso.request_stop();
      job.step(own_gradient());
      EXPECT_EQ(job.daso.should_stop(), batch >= stops_after)
          << "batch " << batch << " with skips " << job.daso.schedule().skips();
    }
  };
  Job every_step(blocking());
  expect_stop(every_step, 1, 1);
  Job every_fourth(cycling());
  expect_stop(every_fourth, 1, 5);
  Job short_epoch(cycling(), 2);
  expect_stop(short_epoch, 1, 2);
  Job long_wait(cycling());
  long_wait.reach_local_skips();
  expect_stop(long_wait, 0, 4);
}

TEST_P(DasoBehaviour, FloatingBuffersAreAveragedAndIntegerOnesAreRankZeros) {
  constexpr std::int64_t beyond_floats = (std::int64_t{1} << 60) + 1;
  for (DASOOptions options : {blocking(), cycling()}) {
    options.downcast_type = bfloat16;
    Job job(options, 2);
    for (int batch = 0; batch < 3; ++batch) {
      if (batch == 2) {
        // A module may replace a buffer rather than write to it.
        job.net.level = job.net.level + own_gradient();
        job.net.count.fill_(beyond_floats + rank());
      }
      job.step(own_gradient());
    }
    // The change is rounded twice, by at most 2^-8 of itself.
    EXPECT_TRUE(near(job.net.level - 1, Values(2, mean_gradient()), 0x1p-7 * mean_gradient()));
    EXPECT_EQ(job.net.count.item<std::int64_t>(), beyond_floats);
    EXPECT_TRUE(near(job.net.mask, Values{0, -INFINITY, 1}));
    EXPECT_TRUE(job.ranks_agree());
  }
}

TEST_P(DasoBehaviour, FrozenParametersAndMasksKeepTheirBits) {
  Job job(cycling(), 5);
  const Tensor frozen = job.net.frozen.clone();
  job.reach_local_skips();
  for (int batch = 0; batch < 6; ++batch) {
    job.step(own_gradient());
    EXPECT_TRUE(near(job.net.frozen, frozen)) << batch;
    EXPECT_TRUE(near(job.net.mask, Values{0, -INFINITY, 1})) << batch;
  }
}

TEST_P(DasoBehaviour, AThawedParameterIsKeptInStep) {
  Job job(blocking());
  const Tensor expected = job.net.frozen - mean_gradient();
  job.step(own_gradient());
  job.net.frozen.requires_grad_();
  job.step(own_gradient());
  EXPECT_TRUE(near(job.net.frozen, expected, float32_error));
  EXPECT_TRUE(job.ranks_agree());
}

TEST_P(DasoBehaviour, Float64ParametersKeepTheirPrecision) {
  constexpr double start = 1 + 0x1p-40;
  DASOOptions options = cycling();
  options.downcast_type = bfloat16;
  Job job(options, 1, start, float64);
  job.step(0x1p-32);
  job.step(0);
  EXPECT_EQ(job.net.weight.dtype(), float64);
  // The nodes agree and the update is exact in bfloat16, so only float64 rounds.
  EXPECT_TRUE(job.has_weight(start - 0x1p-32, 0x1p-51));
  EXPECT_TRUE(job.ranks_agree());
}

TEST_P(DasoBehaviour, BFloat16ParametersAreAveraged) {
  Job job(cycling(), 0, 1, bfloat16);
  job.step(on_last_node() ? 0.25 : 0);
  EXPECT_EQ(job.net.weight.dtype(), bfloat16);
  // The mean lies in [0.5, 1), and is rounded once.
  EXPECT_NEAR(job.net.weight.tolist<double>()[0], 1 - 0.25 * last_node_share(), 0x1p-9);

  job.reach_local_skips();
  job.daso.set_last_batch(5);
  for (int batch = 0; batch < 6; ++batch) job.step(own_gradient());
  EXPECT_TRUE(job.ranks_agree());
}

TEST_P(DasoBehaviour, ResetStartsAgainFromRankZerosModel) {
  DASOOptions options = daso_plan_options(half_the_ranks());
  PlannedJob job(options);
  // Into the epoch with local skips, while its first exchange is in flight.
  const auto& plan = daso_plan();
  const auto stop = std::find_if(plan.begin(), plan.end(), [](const PlannedStep& step) {
    return step.skips == local_skips && step.batch == 3;
  });
  job.take_steps(0, stop - plan.begin());
  const Values expected = from_all_ranks(contents_of(job.net))[0];
  const Tensor momentum = job.sgd.state_dict().tensor("state.0.momentum_buffer").clone();

  job.daso.reset();
  EXPECT_EQ(job.daso.schedule().epoch(), 0);
  EXPECT_EQ(contents_of(job.net), expected);
  EXPECT_TRUE(near(job.sgd.state_dict().tensor("state.0.momentum_buffer"), momentum));

  // A leftover anchor, exchange or best loss would part it from a new DASO.
  PlannedJob fresh(options);
  fresh.net.load_state_dict(job.net.state_dict());
  fresh.sgd.load_state_dict(job.sgd.state_dict());
  fresh.daso.set_model(fresh.net);
  const std::vector<Values> history = fresh.take_steps(0, 18);
  EXPECT_EQ(job.take_steps(0, 18), history);
}

TEST_P(DasoBehaviour, ASecondDasoTakesOverAWrappedModel) {
  for (const bool first_lives : {true, false}) {
    Probe net;
    SGD sgd(net.parameters(), {.lr = 1});
    std::optional<DASO> first(std::in_place, sgd, cycling());
    std::optional<nn::DataParallelMultiGPU> first_model(std::in_place, net, *first);
    first->set_last_batch(9);
    (*first_model)(Tensor::full({1}, 0.25)).backward();
    first->step();  // Leaves an exchange in flight.
    if (!first_lives) {
      first_model.reset();
      first.reset();
    }

    DASOOptions options = blocking();
    options.ranks_per_node = ranks() == 2 ? 2 : 1;
    DASO second(sgd, options);
    nn::DataParallelMultiGPU model(net, second);
    second.set_last_batch(0);
    second.zero_grad();
    model(Tensor::full({1}, own_gradient())).backward();
    // The first wrapper would have averaged it over its own node.
    EXPECT_TRUE(near(net.weight.grad(), Values(3, ranks() == 2 ? mean_gradient() : own_gradient()),
                     float32_error));
    second.step();
    EXPECT_TRUE(near(net.weight, Values(3, 0.75 - mean_gradient()), float32_error));
    EXPECT_TRUE(same_on_all_ranks(contents_of(net)));
  }
}

TEST_P(DasoBehaviour, RanksAndNodesMayRunNoBackwardPass) {
  const auto step_with_rank_zero_alone = [](Job& job) {
    job.daso.zero_grad();
    if (rank() == 0) job.loss(0.25).backward();
    job.daso.step();
  };
  Job every_step(blocking());
  step_with_rank_zero_alone(every_step);
  EXPECT_TRUE(every_step.has_weight(1 - 0.25 * first_node_share()));
  EXPECT_TRUE(every_step.ranks_agree());

  Job skipping(cycling(), 2);
  skipping.reach_local_skips();
  step_with_rank_zero_alone(skipping);
  step_with_rank_zero_alone(skipping);
  EXPECT_TRUE(
      skipping.has_weight(1 - (node_of(rank()) == 0 ? 0.25 : 0) - (rank() == 0 ? 0.25 : 0)));
  step_with_rank_zero_alone(skipping);
  EXPECT_TRUE(skipping.ranks_agree());
}

TEST_P(DasoBehaviour, MicroBatchesAccumulateInAveragedAndInLocalSteps) {
  // Rank r has r + 1 rows in the first micro-batch and one in the second.
  double by_rows = 0;
  double rows = 0;
  double by_ranks = 0;
  double members = 0;
  for (int r = 0; r < ranks(); ++r) {
    if (node_of(r) != node_of(rank())) continue;
    by_rows += (r + 1) * gradient_of(r);
    rows += r + 1;
    by_ranks += gradient_of(r) / 2;
    ++members;
  }
  for (const bool last_pass_paused : {false, true}) {
    Job job(cycling());
    job.reach_local_skips();
    double expected = 1;
    for (int batch = 0; batch < 3; ++batch) {
      job.daso.zero_grad();
      {
        const auto paused = job.model.no_sync();
        job.loss(own_gradient(), rank() + 1).backward();
        if (last_pass_paused) job.loss(own_gradient() / 2).backward();
      }
      if (!last_pass_paused) job.loss(own_gradient() / 2).backward();
      job.daso.step();
      expected -= batch == 0 ? by_rows / rows + by_ranks / members : 1.5 * own_gradient();
      EXPECT_TRUE(job.has_weight(expected)) << batch << ", " << last_pass_paused;
    }
  }
}

}  // namespace
}  // namespace hearth::test
