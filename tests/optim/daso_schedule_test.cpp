#include <algorithm>
#include <cmath>
#include <hearth/optim/daso.hpp>

#include "optim/daso_job.hpp"

namespace hearth::test {
namespace {

using namespace optim;
using Skips = std::vector<DASOSkips>;

struct Stretch {
  Index epochs;
  DASOSkips skips;
};

Skips expanded(const std::vector<Stretch>& stretches) {
  Skips all;
  for (const auto& [epochs, skips] : stretches) all.insert(all.end(), epochs, skips);
  return all;
}

/// The last of `losses` repeats.
double loss_of(Index epoch, const Values& losses) {
  return losses[std::min(epoch, std::ssize(losses) - 1)];
}

Skips skips_during_epochs(const DASOOptions& options, const Values& losses = {1}) {
  DASOSchedule schedule(options);
  Skips all;
  for (Index epoch = 0; epoch < options.total_epochs; ++epoch) {
    EXPECT_EQ(schedule.epoch(), epoch);
    all.push_back(schedule.skips());
    schedule.finish_epoch(loss_of(epoch, losses));
  }
  return all;
}

struct Recording {
  const char* name;
  DASOOptions options;
  Values losses;
  std::vector<Stretch> stretches;
};

/// Recorded from Heat 1.9.
std::vector<Recording> recordings() {
  return {
      {"defaults, loss falls then stays flat",
       {.total_epochs = 34},
       {2, 1.4, 0.98, 0.686, 0.4802, 0.3361, 0.2353, 0.1647, 0.12},
       {{4, {0, 0, 0}},
        {8, {4, 1, 1}},
        {3, {2, 1, 1}},
        {3, {1, 1, 1}},
        {3, {8, 2, 2}},
        {3, {4, 1, 1}},
        {3, {2, 1, 1}},
        {3, {1, 1, 1}},
        {4, {0, 0, 0}}}},
      {"defaults, loss always falls",
       {.total_epochs = 12},
       {2, 1.6, 1.28, 1.024, 0.8192, 0.6554, 0.5243, 0.4194, 0.3355, 0.2684, 0.2147, 0.1718},
       {{4, {0, 0, 0}}, {4, {4, 1, 1}}, {4, {0, 0, 0}}}},
      {"nothing counts as improvement",
       {.total_epochs = 20,
        .warmup_epochs = 1,
        .cooldown_epochs = 1,
        .stability_level = 0.9999,
        .max_global_skips = 8},
       {1,      0.5,    0.3333, 0.25,   0.2,    0.1667, 0.1429, 0.125,  0.1111, 0.1,
        0.0909, 0.0833, 0.0769, 0.0714, 0.0667, 0.0625, 0.0588, 0.0556, 0.0526, 0.05},
       {{1, {0, 0, 0}},
        {3, {4, 1, 1}},
        {3, {2, 1, 1}},
        {3, {1, 1, 1}},
        {3, {8, 2, 2}},
        {3, {4, 1, 1}},
        {3, {2, 1, 1}},
        {1, {0, 0, 0}}}},
      {"short run",
       {.total_epochs = 4,
        .warmup_epochs = 2,
        .cooldown_epochs = 1,
        .stability_level = 0.9999,
        .max_global_skips = 8},
       {1, 0.8, 0.6, 0.5},
       {{2, {0, 0, 0}}, {1, {4, 1, 1}}, {1, {0, 0, 0}}}},
      {"sixteen skips",
       {.total_epochs = 30, .warmup_epochs = 2, .cooldown_epochs = 2, .max_global_skips = 16},
       {1},
       {{2, {0, 0, 0}},
        {3, {4, 1, 1}},
        {3, {2, 1, 1}},
        {3, {1, 1, 1}},
        {3, {16, 4, 4}},
        {3, {8, 2, 3}},
        {3, {4, 1, 2}},
        {3, {2, 1, 1}},
        {3, {1, 1, 1}},
        {2, {16, 4, 4}},
        {2, {0, 0, 0}}}},
      {"negative loss",
       {.total_epochs = 12, .warmup_epochs = 1, .cooldown_epochs = 1},
       {-1, -2, -3, -3.05, -3.06, -3.07, -3.08, -4},
       {{1, {0, 0, 0}}, {5, {4, 1, 1}}, {5, {2, 1, 1}}, {1, {0, 0, 0}}}},
  };
}

TEST(LocalDasoSchedule, MatchesHeat) {
  for (const auto& [name, options, losses, stretches] : recordings()) {
    EXPECT_EQ(skips_during_epochs(options, losses), expanded(stretches)) << name;
  }
}

TEST(LocalDasoSchedule, ItsStateResumesAtAnyEpoch) {
  for (const auto& [name, options, losses, stretches] : recordings()) {
    StateDict state = DASOSchedule(options).state_dict();
    Skips all;
    for (Index epoch = 0; epoch < options.total_epochs; ++epoch) {
      DASOSchedule schedule(options);
      schedule.load_state_dict(state);
      EXPECT_EQ(schedule.epoch(), epoch) << name;
      all.push_back(schedule.skips());
      schedule.finish_epoch(loss_of(epoch, losses));
      state = schedule.state_dict();
    }
    EXPECT_EQ(all, expanded(stretches)) << name;
  }
}

TEST(LocalDasoSchedule, AnIncompleteStateChangesNothing) {
  const DASOOptions options{.total_epochs = 20, .warmup_epochs = 1};
  DASOSchedule later(options);
  for (int epoch = 0; epoch < 6; ++epoch) later.finish_epoch(1);
  const StateDict whole = later.state_dict();
  EXPECT_FALSE(whole.empty());
  for (const auto& missing : whole) {
    StateDict state;
    for (const auto& [name, value] : whole) {
      if (name != missing.name) state.set(name, value);
    }
    DASOSchedule schedule(options);
    EXPECT_THROW(schedule.load_state_dict(state), ValueError) << missing.name;
    EXPECT_EQ(schedule.epoch(), 0) << missing.name;
    EXPECT_TRUE(schedule.skips().is_blocking()) << missing.name;
    for (int epoch = 0; epoch < 3; ++epoch) schedule.finish_epoch(2);
    EXPECT_EQ(schedule.skips(), (DASOSkips{4, 1, 1})) << missing.name;
  }
}

TEST(LocalDasoSchedule, WithoutWarmUpTheFirstEpochCycles) {
  EXPECT_EQ(skips_during_epochs({.total_epochs = 6, .warmup_epochs = 0, .cooldown_epochs = 1}),
            expanded({{4, {4, 1, 1}}, {1, {2, 1, 1}}, {1, {}}}));
  EXPECT_EQ(skips_during_epochs({.total_epochs = 3, .warmup_epochs = 0, .cooldown_epochs = 3}),
            expanded({{3, {}}}));
}

TEST(LocalDasoSchedule, SmallMaximaCapTheSkipsFromTheStart) {
  const auto with_at_most = [](Index skips) {
    return skips_during_epochs(
        {.total_epochs = 11, .warmup_epochs = 1, .cooldown_epochs = 0, .max_global_skips = skips});
  };
  EXPECT_EQ(with_at_most(0), expanded({{11, {}}}));
  EXPECT_EQ(with_at_most(1), expanded({{1, {}}, {10, {1, 1, 1}}}));
  EXPECT_EQ(with_at_most(2),
            expanded({{1, {}}, {3, {2, 1, 1}}, {3, {1, 1, 1}}, {3, {2, 1, 1}}, {1, {1, 1, 1}}}));
}

TEST(LocalDasoSchedule, TheFactorsSetTheRestartAndTheDescent) {
  EXPECT_EQ(skips_during_epochs({.total_epochs = 14,
                                 .warmup_epochs = 1,
                                 .cooldown_epochs = 0,
                                 .max_global_skips = 20,
                                 .skip_reduction_factor = 3,
                                 .local_skip_factor = 2}),
            expanded({{1, {}},
                      {3, {4, 1, 1}},
                      {3, {1, 1, 1}},
                      {3, {20, 10, 10}},
                      {3, {6, 3, 6}},
                      {1, {2, 1, 2}}}));
}

void expect_phases_and_bounds(const DASOOptions& options) {
  const Skips all = skips_during_epochs(options);
  for (Index epoch = 0; epoch < options.total_epochs; ++epoch) {
    const auto [global, local, wait] = all[epoch];
    const bool cycles = options.max_global_skips > 0 && epoch >= options.warmup_epochs &&
                        epoch < options.total_epochs - options.cooldown_epochs;
    const bool in_bounds =
        local >= 1 && 1 <= wait && wait <= global && global <= options.max_global_skips;
    ASSERT_TRUE(cycles ? in_bounds : all[epoch] == DASOSkips{})
        << all[epoch] << " in epoch " << epoch;
  }
}

TEST(LocalDasoSchedule, AllOptionsKeepThePhasesAndTheBounds) {
  for (const auto& [warmup, cooldown] : {std::pair(0, 0), {1, 3}, {20, 19}, {20, 20}, {50, 50}}) {
    for (const Index most : {0, 1, 2, 3, 5, 8, 64}) {
      for (const Index reduction : {1, 2, 3, 100}) {
        for (const Index local : {1, 2, 4, 100}) {
          SCOPED_TRACE(
              testing::PrintToString(std::vector<Index>{warmup, cooldown, most, reduction, local}));
          expect_phases_and_bounds({.total_epochs = 40,
                                    .warmup_epochs = warmup,
                                    .cooldown_epochs = cooldown,
                                    .max_global_skips = most,
                                    .skip_reduction_factor = reduction,
                                    .local_skip_factor = local});
        }
      }
    }
  }
}

TEST(LocalDasoSchedule, BadOptionsAreRefused) {
  const auto refused = [](const char* option, const DASOOptions& options) {
    return throws<ValueError>(option, [&] { DASOSchedule{options}; });
  };
  EXPECT_TRUE(refused("total_epochs", {}));
  EXPECT_TRUE(refused("warmup_epochs", {.total_epochs = 1, .warmup_epochs = -1}));
  EXPECT_TRUE(refused("cooldown_epochs", {.total_epochs = 1, .cooldown_epochs = -1}));
  EXPECT_TRUE(refused("stability_level", {.total_epochs = 1, .stability_level = NAN}));
  EXPECT_TRUE(refused("max_global_skips", {.total_epochs = 1, .max_global_skips = -1}));
  EXPECT_TRUE(refused("skip_reduction_factor", {.total_epochs = 1, .skip_reduction_factor = 0}));
  EXPECT_TRUE(refused("local_skip_factor", {.total_epochs = 1, .local_skip_factor = 0}));
}

}  // namespace
}  // namespace hearth::test
