#include <cmath>
#include <hearth/optim/adam.hpp>
#include <hearth/optim/deepspeed_schedules.hpp>
#include <hearth/optim/sgd.hpp>

#include "support/recorded.hpp"

namespace hearth::test {
namespace {

using namespace optim;

Tensor parameter() { return Tensor::zeros({1}).requires_grad_(); }

struct Sgd : SGD {
  Sgd() : SGD({parameter()}, {.lr = 0.5, .momentum = 0.7}) {}
  double option(const char* name) const { return param_groups()[0].at(name); }
};

/// Twenty epochs against PyTorch's, with the schedule made anew from its state in the middle.
template <class Schedule, class... Options>
void expect_recorded(const std::string& name, const Options&... options) {
  auto sgd = std::make_unique<Sgd>();
  auto schedule = std::make_unique<Schedule>(*sgd, options...);
  const Values metrics = wave({20}, 0, float64).tolist<double>();
  std::map<std::string, Values> history;
  for (int epoch = 0; epoch < 20; ++epoch) {
    if (epoch == 7) {
      const StateDict state = schedule->state_dict();
      sgd = std::make_unique<Sgd>();
      schedule = std::make_unique<Schedule>(*sgd, options...);
      schedule->load_state_dict(state);
    }
    history["lr"].push_back(schedule->get_last_lr()[0]);
    history["momentum"].push_back(sgd->option("momentum"));
    if constexpr (std::is_same_v<Schedule, ReduceLROnPlateau>) {
      schedule->step(metrics[epoch] + 2);
    } else {
      schedule->step();
    }
  }
  for (const auto& [key, values] : history) {
    Values expected = recorded(std::string(name).append(".") + key);
    expected.resize(20);
    EXPECT_TRUE(near(values, expected, 1e-11)) << name << " " << key;
  }
}

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): it is called by its own type.
struct Chained : ExponentialLR {
  explicit Chained(Optimizer& optimizer)
      : ExponentialLR(optimizer, {0.9}), second(optimizer, {3, 0.5}) {}
  void step() {
    ExponentialLR::step();
    second.step();
  }
  void load_state_dict(const StateDict& state) {
    ExponentialLR::load_state_dict(state);
    second.load_state_dict(state);
  }
  StepLR second;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

struct ThreeParts {
  LinearLR first;
  ExponentialLR second;
  CosineAnnealingLR third;
};

struct InTurn : ThreeParts, SequentialLR {
  explicit InTurn(Optimizer& optimizer)
      : ThreeParts{LinearLR(optimizer), {optimizer, {0.9}}, {optimizer, {8}}},
        SequentialLR(optimizer, {first, second, third}, {4, 11}) {}
};

TEST(LocalSchedules, MatchPyTorchAlsoAfterResuming) {
  expect_recorded<StepLR>("step", StepLROptions{3, 0.5});
  expect_recorded<MultiStepLR>("multi_step", MultiStepLROptions{{0, 4, 4, 9}});
  expect_recorded<ExponentialLR>("exponential", ExponentialLROptions{0.9});
  expect_recorded<LinearLR>("linear", LinearLROptions{0.25, 0.75, 7});
  expect_recorded<PolynomialLR>("polynomial", PolynomialLROptions{12, 2});
  expect_recorded<CosineAnnealingLR>("cosine", CosineAnnealingLROptions{8, 0.1});
  expect_recorded<CosineAnnealingWarmRestarts>("restarts",
                                               CosineAnnealingWarmRestartsOptions{3, 2, 0.1});
  expect_recorded<CosineAnnealingWarmRestarts>("even_restarts",
                                               CosineAnnealingWarmRestartsOptions{6});
  expect_recorded<CyclicLR>("cyclic", CyclicLROptions{0.1, 0.9, 3, 5});
  expect_recorded<CyclicLR>("cyclic_halving", CyclicLROptions{0.1, 0.9, 3, {}, "triangular2"});
  expect_recorded<CyclicLR>("cyclic_fading", CyclicLROptions{0.1, 0.9, 4, {}, "exp_range", 0.9});
  expect_recorded<OneCycleLR>("one_cycle", OneCycleLROptions{0.9, 20});
  expect_recorded<OneCycleLR>(
      "three_phase",
      OneCycleLROptions{
          .max_lr = 0.9, .total_steps = 20, .anneal_strategy = "linear", .three_phase = true});
  expect_recorded<LambdaLR>("lambda",
                            LambdaLR::Factor([](Index epoch) { return 1.0 / (2 + epoch); }));
  expect_recorded<Chained>("chained");
  expect_recorded<InTurn>("sequential");
  expect_recorded<ReduceLROnPlateau>(
      "plateau",
      ReduceLROnPlateauOptions{.factor = 0.5, .patience = 1, .cooldown = 2, .min_lr = 0.05});
  expect_recorded<ReduceLROnPlateau>(
      "plateau_max", ReduceLROnPlateauOptions{
                         .mode = "max", .patience = 2, .threshold = 0.2, .threshold_mode = "abs"});
}

TEST(LocalSchedules, ACosineGoesOnFromTheCurrentRate) {
  Sgd sgd;
  ExponentialLR halving(sgd, {0.5});
  CosineAnnealingLR cosine(sgd, {3});
  for (const double expected : {0.25 * 0.75, 0.125 * 0.25}) {
    halving.step();
    cosine.step();
    EXPECT_NEAR(sgd.option("lr"), expected, 1e-15);
  }
  sgd.param_groups()[0].at("lr") = 0.01;
  CosineAnnealingLR fine_tuning(sgd, {2});
  EXPECT_EQ(sgd.option("lr"), 0.01);
  fine_tuning.step();
  EXPECT_NEAR(sgd.option("lr"), 0.005, 1e-15);
}

TEST(LocalSchedules, DeepSpeedsOneCycleClimbsStairsAndDecays) {
  Adam adam({parameter()});
  OneCycle schedule(adam, {.cycle_min_lr = 1e-6,
                           .cycle_max_lr = 3e-5,
                           .decay_lr_rate = 1e-7,
                           .cycle_first_step_size = 16000,
                           .cycle_first_stair_count = 8000,
                           .decay_step_size = 16000,
                           .cycle_min_mom = 0.85,
                           .cycle_max_mom = 0.99});
  const double points[][3] = {{0, 1e-6, 0.85},
                              {1, 1e-6, 0.99},
                              {2, 1.003625e-6, 0.9899825},
                              {3, 1.003625e-6, 0.9899825},
                              {16000, 3e-5, 0.85},
                              {24000, 1.55e-5, 0.92},
                              {48000, 9.999999e-7, 0.99}};
  for (const auto& [step, lr, beta1] : points) {
    while (schedule.last_epoch() < static_cast<Index>(step)) schedule.step();
    EXPECT_NEAR(schedule.get_last_lr()[0], lr, 1e-18) << step;
    EXPECT_NEAR(adam.param_groups()[0].at("beta1"), beta1, 1e-14) << step;
  }
  EXPECT_EQ(adam.param_groups()[0].at("beta2"), 0.99);

  Sgd sgd;
  OneCycle(sgd, {0.1, 0.2}).step();
  EXPECT_EQ(sgd.option("momentum"), 0.7);
}

template <class Schedule, class Options>
Values rates(const Options& options, int count) {
  Sgd sgd;
  Schedule schedule(sgd, options);
  Values values(count);
  for (double& value : values) {
    value = sgd.option("lr");
    schedule.step();
  }
  return values;
}

TEST(LocalSchedules, DeepSpeedsWarmUpsPeakAtTheGroupsRate) {
  EXPECT_TRUE(near(rates<WarmupLR>(WarmupLROptions{.warmup_num_steps = 4}, 6),
                   {0, 0, 0.25, 0.25 * std::log2(3), 0.5, 0.5}, 1e-15));
  EXPECT_TRUE(near(rates<WarmupLR>(WarmupLROptions{0.1, 0.3, 1, "linear"}, 5),
                   {0.1, 0.1, 0.2, 0.3, 0.3}, 1e-15));
  EXPECT_TRUE(near(rates<WarmupDecayLR>(WarmupDecayLROptions{6, 0.1, {}, 2, "linear"}, 9),
                   {0.1, 0.1, 0.3, 0.5, 0.4, 0.3, 0.2, 0.1, 0.1}, 1e-15));
  EXPECT_TRUE(near(rates<WarmupCosineLR>(WarmupCosineLROptions{5, 0.2, 2, 0.2, "linear"}, 7),
                   {0, 0.1, 0.3, 0.4, 0.2, 0.1, 0.1}, 1e-15));
}

TEST(LocalSchedules, ListsGoByGroupAndBadOptionsChangeNothing) {
  SGD two({ParamGroup{{parameter()}}, ParamGroup{{parameter()}}});
  EXPECT_EQ(WarmupLR(two, {.warmup_min_lr = {0.1, 0.2}}).get_last_lr(), (Values{0.1, 0.2}));
  Sgd sgd;
  EXPECT_TRUE(throws<ValueError>("warmup_min_lr has 2 values for 1", [&] {
    WarmupLR(sgd, {.warmup_min_lr = {0.1, 0.2}});
  }));
  EXPECT_TRUE(throws<ValueError>("warmup_type", [&] { WarmupLR(sgd, {.warmup_type = "cubic"}); }));
  EXPECT_TRUE(throws<ValueError>("total_num_steps", [&] { WarmupDecayLR(sgd, {}); }));
  EXPECT_TRUE(throws<ValueError>("cycle_max_lr must be given", [&] { OneCycle(sgd, {0.1}); }));
  EXPECT_TRUE(throws<ValueError>("step_size", [&] { StepLR(sgd, {}); }));
  EXPECT_TRUE(throws<ValueError>("factor", [&] { ReduceLROnPlateau(sgd, {.factor = 1}); }));
  EXPECT_TRUE(throws<ValueError>("milestones", [&] { SequentialLR(sgd, {}, {}); }));
  EXPECT_EQ(sgd.option("lr"), 0.5);
  OneCycleLR cycle(sgd, {0.9, 1});
  cycle.step();
  EXPECT_TRUE(throws<ValueError>("total_steps", [&] { cycle.step(); }));
  EXPECT_EQ(cycle.last_epoch(), 1);
  EXPECT_TRUE(
      throws<ValueError>("2 group(s)", [&] { LinearLR(two).load_state_dict(cycle.state_dict()); }));
}

}  // namespace
}  // namespace hearth::test
