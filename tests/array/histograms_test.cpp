#include <cmath>
#include <hearth/core/histograms.hpp>
#include <hearth/core/manipulation.hpp>

#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayHistograms);

Serial serial_histogram(const Values& values, const Values& edges, const Values& weights = {}) {
  Values counts(edges.size() - 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (std::size_t bin = 0; bin < counts.size(); ++bin) {
      const bool closes = bin + 1 == counts.size() && values[i] == edges.back();
      if (closes || (edges[bin] <= values[i] && values[i] < edges[bin + 1])) {
        counts[bin] += weights.empty() ? 1 : weights[i];
      }
    }
  }
  return {{std::ssize(counts)}, counts};
}

TEST_P(ArrayHistograms, MatchASerialCountOnEveryLayout) {
  Serial whole = digits({5, 7}, 1);
  whole.values[3] = NAN;
  whole.values[4] = -INFINITY;
  const Serial weights = counting({5, 7});
  const Values uneven{0.5, 1, 1, 3};
  for_each_layout(
      whole,
      [&](const DNDarray& x) {
        const Histogram even = histogram(x, 3, {.range = BinRange{1, 4}});
        EXPECT_TRUE(holds(even.edges, {{4}, {1, 2, 3, 4}}));
        EXPECT_TRUE(holds(even.counts, serial_histogram(whole.values, {1, 2, 3, 4})));
        EXPECT_EQ(even.counts.dtype(), int64);
        EXPECT_EQ(even.counts.split(), std::nullopt);
        EXPECT_TRUE(holds(
            histogram(x, array(uneven, {.split = 0}), {.weights = spread(weights, 1, int16, 2)})
                .counts,
            serial_histogram(whole.values, uneven, weights.values)));
      },
      float32);
}

TEST_P(ArrayHistograms, TheRangeAndDensityAreThoseOfNumPy) {
  const Histogram found = histogram(array({1, 2, 2, 5}, {.split = 0}), 2, {.density = true});
  EXPECT_TRUE(holds(found.edges, {{3}, {1, 3, 5}}));
  EXPECT_TRUE(holds(found.counts, {{2}, {0.375, 0.125}}));
  EXPECT_TRUE(holds(histogram(ones({3}, {.split = 0}), 1).edges, {{2}, {0.5, 1.5}}));
  EXPECT_TRUE(holds(histogram(ones({0}, {.split = 0}), 2).counts, {{2}, {0, 0}}));
}

TEST_P(ArrayHistograms, LongArraysAndManyBinsCountEachElementOnce) {
  const DNDarray x = arange(1500000, {.split = 0}) % 3000;
  const Serial each{{3000}, Values(3000, 500)};
  EXPECT_TRUE(holds(bincount(x), each));
  EXPECT_TRUE(holds(
      histogram(x, 3000, {.range = BinRange{0, 3000}, .weights = ones_like(x)}).counts, each));
}

TEST_P(ArrayHistograms, BincountCountsAndWeighs) {
  for_each_layout(
      {{5}, {3, 0, 3, 1, 3}},
      [&](const DNDarray& x) {
        EXPECT_TRUE(holds(bincount(x), {{4}, {1, 1, 0, 3}}));
        EXPECT_TRUE(holds(bincount(x, {.weights = arange(5, {.split = 0}) / 2, .minlength = 5}),
                          {{5}, {0.5, 1.5, 0, 3, 0}}));
      },
      uint8);
  EXPECT_TRUE(holds(bincount(zeros({0}, {.split = 0, .dtype = int32})), {{0}, {}}));
}

TEST_P(ArrayHistograms, DigitizeIsThatOfNumPy) {
  const DNDarray edges = array({0, 5, 10}, {.split = 0});
  for_each_layout({{2, 3}, {-1, 0, 5, 7, 10, NAN}}, [&](const DNDarray& x) {
    EXPECT_TRUE(holds(digitize(x, edges), {{2, 3}, {0, 1, 2, 2, 3, 3}}));
    EXPECT_TRUE(holds(digitize(x, edges, {.right = true}), {{2, 3}, {0, 0, 1, 2, 2, 3}}));
    EXPECT_TRUE(holds(digitize(x, flip(edges)), {{2, 3}, {3, 2, 1, 1, 0, 0}}));
    EXPECT_TRUE(holds(digitize(x, flip(edges), {.right = true}), {{2, 3}, {3, 3, 2, 1, 1, 0}}));
  });
}

TEST_P(ArrayHistograms, BadArgumentsThrowOnAllRanks) {
  const DNDarray x = array({1, -1, 2}, {.split = 0});
  EXPECT_TRUE(throws<ValueError>("histogram: expected 1 or more bins", [&] { histogram(x, 0); }));
  EXPECT_TRUE(throws<ValueError>("give a range", [&] {
    histogram(array({1.0F, NAN}, {.split = 0}));
  }));
  EXPECT_TRUE(throws<ValueError>("cannot hold the edges", [&] {
    histogram(array({1e8F, 1e8F + 8}), 100);
  }));
  EXPECT_TRUE(throws<ValueError>("histogram: the edges must ascend", [&] { histogram(x, x); }));
  EXPECT_TRUE(throws<ValueError>("histogram: the weights",
                                 [&] { histogram(x, 2, {.weights = ones({2})}); }));
  EXPECT_TRUE(throws<TypeError>("histogram: int32 and uint64",
                                [&] { histogram(x, arange(3, {.dtype = uint64})); }));
  EXPECT_TRUE(throws<ValueError>("got -1 to 2", [&] { bincount(x); }));
  EXPECT_TRUE(throws<TypeError>("bincount", [&] { bincount(x / 2); }));
  EXPECT_TRUE(throws<ValueError>("digitize: the edges", [&] { digitize(x, x); }));
}

}  // namespace
}  // namespace hearth::test
