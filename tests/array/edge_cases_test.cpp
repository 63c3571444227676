// Single cases with known answers, at the edges of dtypes and layouts.

#include <cmath>
#include <complex>
#include <hearth/hearth.hpp>

#include "support/scratch.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayEdgeCases);

TEST_P(ArrayEdgeCases, RanksThatHoldNothingWriteIntoAnOutput) {
  const DNDarray padded = array({0, 0, 0, 0, 0, 0, 0, 0, 2, 4, 9}, {.split = 0});
  for (const DNDarray& x : {array({2, 4, 9}, {.split = 0}), padded[Slice{8}]}) {
    for_each_layout(counting({3}), [&](const DNDarray& out) {
      fuse_into(
          out, [](Expr value) { return exp(value); }, x);
      EXPECT_TRUE(holds(out, {{3}, {std::exp(2.0), std::exp(4.0), std::exp(9.0)}}, 1e-6));
    });
  }
}

TEST_P(ArrayEdgeCases, ASumAndAnIndexMoveTheSplitAlike) {
  const DNDarray x = ones({4, 5, 6}, {.split = 1});
  const Partition rows({5, 6}, 0, ranks());
  EXPECT_TRUE(sum(x, 0).partition() == rows && x[0].partition() == rows);
  EXPECT_TRUE(holds(sum(x, 0), {{5, 6}, Values(30, 4)}));
}

TEST_P(ArrayEdgeCases, TwoStretchedSplitAxesAddUp) {
  const DNDarray row = array({{0, 1, 2, 3}}, {.split = 0});
  const DNDarray column = array({{0}, {4}, {8}, {12}}, {.split = 0});
  EXPECT_TRUE(holds(row + column, counting({4, 4})));
  EXPECT_TRUE(row.partition() == Partition({1, 4}, 0, ranks()));
  EXPECT_TRUE(column.partition() == Partition({4, 1}, 0, ranks()));
}

TEST_P(ArrayEdgeCases, AnIndexArrayOnePastTheEndIsRefused) {
  for_each_layout(counting({7}), [](const DNDarray& a) {
    for_each_layout(
        {{3}, {0, 7, 2}},
        [&](const DNDarray& indices) {
          EXPECT_TRUE(throws<IndexError>("index 7", [&] { a[indices]; }));
        },
        int64);
  });
}

TEST_P(ArrayEdgeCases, ATransposedArrayIsSavedInRowOrder) {
  const Scratch scratch;
  for_each_layout(counting({2, 3, 2}), [&](const DNDarray& x) {
    io::save_hdf5(x.transpose(1, 2), scratch / "x.h5", "x");
    EXPECT_TRUE(holds(io::load_hdf5(scratch / "x.h5", "x"),
                      {{2, 2, 3}, {0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11}}));
  });
}

TEST_P(ArrayEdgeCases, SlicesMeetOnEveryLayout) {
  for_each_layout(counting({10}), [](const DNDarray& a) {
    EXPECT_TRUE(holds(a[Slice{1}] - a[Slice{.stop = -1}], {{9}, Values(9, 1)}));
    EXPECT_TRUE(holds(a, counting({10})));
  });
  for_each_layout(counting({7}), [](const DNDarray& a) {
    EXPECT_TRUE(holds(a[Slice{0, std::nullopt, -1}], {{1}, {0}}));
    EXPECT_TRUE(holds(a[Slice{5, 2}], {{0}, {}}));
    EXPECT_TRUE(holds(a[Slice{.stop = 0}], {{0}, {}}));
  });
  for_each_layout(counting({11}), [](const DNDarray& a) {
    EXPECT_TRUE(holds(a[Slice{.step = 3}], {{4}, {0, 3, 6, 9}}));
  });
  for_each_layout({{6}, {1, 2, 3, 4, 5, 6}}, [](const DNDarray& a) {
    a[Slice{1}] += a[Slice{.stop = -1}];
    EXPECT_TRUE(holds(a, {{6}, {1, 3, 5, 7, 9, 11}}));
  });
}

TEST_P(ArrayEdgeCases, OrderAndDigitsSurviveEveryLayout) {
  for_each_layout({{2, 3}, {1, 2, 9, 9, 0, 3}}, [](const DNDarray& x) {
    EXPECT_TRUE(holds(argmax(x), {{}, {2}}));
  });
  for_each_layout({{5}, {3, 1, 3, 1, 2}}, [](const DNDarray& x) {
    EXPECT_TRUE(holds(unique_values(x), {{3}, {1, 2, 3}}));
    EXPECT_TRUE(holds(argsort(x), {{5}, {1, 3, 4, 0, 2}}));
  });
  for_each_layout({{4}, {4, 7, 13, 16}}, [](const DNDarray& x) {
    EXPECT_TRUE(holds(var(1e9 + x), {{}, {22.5}}, 1e-7));
  });
}

TEST_P(ArrayEdgeCases, TheMeanOfLargeIntegersDoesNotWrap) {
  for_each_layout(
      {{6}, Values(6, 0x1p62)},
      [](const DNDarray& x) {
        EXPECT_EQ(mean(x).item<double>(), 0x1p62);
        EXPECT_EQ(mean(x.astype(uint64) * 3).item<double>(), 0x3p62);
      },
      int64);
}

TEST_P(ArrayEdgeCases, TheComplexMeanOfNothingIsNanInBothParts) {
  for_each_layout(
      counting({0}),
      [](const DNDarray& x) {
        const auto result = mean(x).item<std::complex<float>>();
        EXPECT_TRUE(std::isnan(result.real()) && std::isnan(result.imag())) << result;
      },
      complex64);
}

TEST_P(ArrayEdgeCases, BroadcastStacksMultiply) {
  const DNDarray a = array({{1.0F, 2.0F}, {3.0F, 4.0F}});
  for (const Split split : {Split(), Split(0), Split(1)}) {
    const DNDarray stack = broadcast_to(a.resplit(split), {2, 2, 2});
    EXPECT_TRUE(holds(matmul(a, stack), {{2, 2, 2}, {7, 10, 15, 22, 7, 10, 15, 22}}));
  }
}

TEST_P(ArrayEdgeCases, AQuotientThatUsesAllDigitsIsNotRoundedUp) {
  EXPECT_EQ(floor_divide(array(8388609.0F), 1).item<double>(), 8388609);
  EXPECT_EQ(floor_divide(array(-0x1p52 - 1), 1).item<double>(), -0x1p52 - 1);
}

TEST_P(ArrayEdgeCases, TheLargestInt64IsBelowTwoToThe63) {
  const DNDarray largest = array(std::numeric_limits<Index>::max());
  constexpr std::uint64_t next = std::uint64_t{1} << 63U;
  EXPECT_TRUE(largest < next);
  EXPECT_FALSE(next == largest);
}

TEST_P(ArrayEdgeCases, JoiningPromotesInAnyOrder) {
  const DNDarray joined = concat({array({1ULL}, {.split = 0}), array({-2}), array({0.5F})});
  EXPECT_TRUE(holds(joined, {{3}, {1, -2, 0.5}}));
  EXPECT_EQ(joined.dtype(), float32);
}

}  // namespace
}  // namespace hearth::test
