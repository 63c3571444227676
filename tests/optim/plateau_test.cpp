#include <cmath>
#include <hearth/optim/plateau.hpp>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

using optim::DetectMetricPlateau;
using optim::DetectMetricPlateauOptions;
using Positions = std::vector<Index>;

Positions plateaus(DetectMetricPlateau& detector, const Values& metrics) {
  Positions found;
  for (Index i = 0; i < std::ssize(metrics); ++i) {
    if (detector.step(metrics[i])) found.push_back(i);
  }
  return found;
}

Positions plateaus(const DetectMetricPlateauOptions& options, const Values& metrics) {
  DetectMetricPlateau detector(options);
  return plateaus(detector, metrics);
}

TEST(LocalPlateau, MoreThanPatienceBadValuesInARowMakeAPlateau) {
  EXPECT_EQ(plateaus({}, Values(24, 1)), (Positions{11, 22}));
  EXPECT_EQ(plateaus({.patience = 0}, {3, 3, 2, 4}), (Positions{1, 3}));
  EXPECT_EQ(plateaus({.patience = 2}, {3, 3, 3, 2, 2, 2, 2}), (Positions{6}));
  EXPECT_EQ(plateaus({.mode = "max", .patience = 1}, {1, 2, 3, 2, 1, 4}), (Positions{4}));
}

TEST(LocalPlateau, TheThresholdMustBeBeaten) {
  struct Case {
    const char* mode;
    const char* threshold_mode;
    double best;
    double limit;
  };
  for (const auto& [mode, threshold_mode, best, limit] : {Case{"min", "rel", 8, 6},
                                                          {"min", "rel", -8, -10},
                                                          {"min", "rel", 0, 0},
                                                          {"max", "rel", 8, 10},
                                                          {"max", "rel", -8, -6},
                                                          {"min", "abs", 8, 7.75},
                                                          {"min", "abs", -8, -8.25},
                                                          {"max", "abs", 8, 8.25},
                                                          {"max", "abs", -8, -7.75}}) {
    SCOPED_TRACE(testing::Message() << mode << ", " << threshold_mode << ", " << best);
    DetectMetricPlateau detector(
        {.mode = mode, .threshold = 0.25, .threshold_mode = threshold_mode});
    const double beyond = limit + (std::string(mode) == "min" ? -1e-9 : 1e-9);
    EXPECT_TRUE(detector.is_better(best));
    detector.step(best);
    EXPECT_FALSE(detector.is_better(limit));
    EXPECT_TRUE(detector.is_better(beyond));
    detector.step(limit);
    EXPECT_EQ(detector.best(), best);
    detector.step(beyond);
    EXPECT_EQ(detector.best(), beyond);
  }
}

TEST(LocalPlateau, TheDefaultThresholdIsATenThousandthOfTheBest) {
  DetectMetricPlateau detector;
  detector.step(10000);
  EXPECT_FALSE(detector.is_better(9999.01));
  EXPECT_TRUE(detector.is_better(9998.99));
}

TEST(LocalPlateau, TheFirstValueIsBetterWhateverTheThreshold) {
  for (const char* mode : {"min", "max"}) {
    for (const double threshold : {0.0, 1.0, 5.0}) {
      EXPECT_EQ(plateaus({.mode = mode, .patience = 0, .threshold = threshold}, {-7, -7}),
                (Positions{1}));
    }
  }
}

TEST(LocalPlateau, ValuesInTheCooldownAreNotBadButCanBeBest) {
  DetectMetricPlateau detector({.patience = 1, .cooldown = 2});
  EXPECT_EQ(plateaus(detector, {2, 2, 2, 2, 2, 2, 2, 1}), (Positions{2, 6}));
  EXPECT_EQ(detector.best(), 1);
}

TEST(LocalPlateau, NaNIsNeverBetterAndInfinityCanBeBeaten) {
  for (const char* mode : {"min", "max"}) {
    DetectMetricPlateau detector({.mode = mode, .patience = 1});
    EXPECT_EQ(plateaus(detector, {NAN, NAN, 5, NAN, NAN}), (Positions{1, 4}));
    EXPECT_EQ(detector.best(), 5);
  }
  EXPECT_EQ(plateaus({.patience = 1}, {INFINITY, 3, 2, 1}), Positions{});
}

TEST(LocalPlateau, ResetForgetsTheBestTheCountAndTheCooldown) {
  const DetectMetricPlateauOptions options{.patience = 1, .cooldown = 3};
  for (int seen = 1; seen < 5; ++seen) {
    DetectMetricPlateau detector(options);
    plateaus(detector, Values(seen, 1));
    detector.reset();
    EXPECT_EQ(plateaus(detector, {NAN, NAN}), (Positions{1})) << seen;
    EXPECT_TRUE(detector.is_better(9)) << seen;
  }
}

TEST(LocalPlateau, ItsStateResumesAtAnyPoint) {
  const DetectMetricPlateauOptions options{.patience = 1, .threshold = 0, .cooldown = 2};
  // The step from 0.1 is lost if the best value is saved in float32.
  const Values metrics{3, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1 - 1e-12, 4, 4, 4};
  DetectMetricPlateau straight(options);
  StateDict state = DetectMetricPlateau(options).state_dict();
  for (const double metric : metrics) {
    DetectMetricPlateau resumed(options);
    resumed.step(-100);
    resumed.load_state_dict(state);
    EXPECT_EQ(resumed.step(metric), straight.step(metric));
    EXPECT_EQ(resumed.best(), straight.best());
    state = resumed.state_dict();
  }
  EXPECT_THROW(straight.load_state_dict({}), ValueError);
  EXPECT_EQ(straight.best(), 0.1 - 1e-12);
}

TEST(LocalPlateau, BadOptionsAreRefused) {
  const auto refused = [](const char* option, const DetectMetricPlateauOptions& options) {
    return throws<ValueError>(option, [&] { DetectMetricPlateau{options}; });
  };
  EXPECT_TRUE(refused("mode", {.mode = "least"}));
  EXPECT_TRUE(refused("patience", {.patience = -1}));
  EXPECT_TRUE(refused("threshold", {.threshold = -0.1}));
  EXPECT_TRUE(refused("threshold", {.threshold = NAN}));
  EXPECT_TRUE(refused("threshold_mode", {.threshold_mode = "relative"}));
  EXPECT_TRUE(refused("cooldown", {.cooldown = -1}));
}

}  // namespace
}  // namespace hearth::test
