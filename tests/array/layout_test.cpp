#include <hearth/core/tensor_functions.hpp>

#include "support/memory.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Layout);

TEST_P(Layout, ResplitGoesFromAnyCutToAny) {
  for (const Shape& shape : {Shape{5, 1, 3}, Shape{2, 0}, Shape{}}) {
    const Serial whole = counting(shape);
    for_each_layout(whole, [&](const DNDarray& x) {
      for (const Split split : splits_of(shape)) {
        const DNDarray y = x.resplit(split);
        EXPECT_TRUE(holds(y, whole));
        EXPECT_TRUE(y.split() == split && y.is_balanced());
        y += 1;
      }
      EXPECT_TRUE(holds(x, whole));
      EXPECT_TRUE(near(gather(x), whole.values));
    });
  }
}

TEST_P(Layout, EveryDtypeTravels) {
  for (const DType dtype : all_dtypes) {
    const Serial whole{{3, 2}, {1, 0, 0, 1, 1, 1}};
    const DNDarray x = spread(whole, 0, dtype).resplit(1).reshape({2, 3});
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_EQ(x.tolist<double>(), whole.values);
  }
}

TEST_P(Layout, InPlaceFormsChangeTheVariable) {
  DNDarray x = arange(20, {.split = 0})[Slice{.stop = 6}];
  EXPECT_EQ(x.is_balanced(), ranks() == 1);
  EXPECT_TRUE(x.balance().is_balanced());
  EXPECT_TRUE(x.balance_().is_balanced());
  const void* shard = x.larray().raw_data();
  EXPECT_EQ(x.balance_().larray().raw_data(), shard);
  x.resplit_();
  EXPECT_TRUE(holds(x, counting({6})) && !x.split());
  EXPECT_TRUE(throws<IndexError>("resplit", [&] { x.resplit_(1); }));
}

TEST_P(Layout, StridedShardsTravelInRowOrder) {
  const DNDarray small = arange(12).reshape({2, 3, 2}, 0).transpose(1, 2);
  const std::vector in_row_order{0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11};
  EXPECT_EQ(small.tolist<int>(), in_row_order);
  EXPECT_EQ(small.resplit(1).tolist<int>(), in_row_order);
  EXPECT_EQ(small.reshape({3, 4}).tolist<int>(), in_row_order);

  // Several megabytes, since small messages hide hangs.
  const Index rows = 10;
  const Index side = 250;
  std::vector<Index> expected(rows * side * side);
  for (Index i = 0; i < rows * side * side; ++i) {
    expected[i] = i - i % (side * side) + i % side * side + i / side % side;
  }
  const DNDarray x = arange(rows * side * side).reshape({rows, side, side}, 0).transpose(1, 2);
  EXPECT_TRUE(x.tolist<Index>() == expected);
  EXPECT_TRUE(x.resplit(2).tolist<Index>() == expected);
  EXPECT_TRUE(x.reshape({side, -1}, 1).tolist<Index>() == expected);
}

TEST_P(Layout, PermuteTakesTheSplitAlong) {
  const Serial whole = counting({2, 3, 4});
  for_each_layout(whole, [&](const DNDarray& x) {
    const DNDarray y = x.permute({2, 0, -2});
    EXPECT_TRUE(holds(y, permuted(whole, {2, 0, 1})));
    EXPECT_EQ(y.split(), x.split() ? Split((*x.split() + 1) % 3) : Split());
    EXPECT_EQ(y.larray().raw_data(), x.larray().raw_data());
  });
}

TEST_P(Layout, ReshapeKeepsRowOrder) {
  const Serial whole = counting({4, 5, 3});
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Shape& shape : {Shape{60}, Shape{3, 20}, Shape{2, 2, 15}, Shape{1, 6, 10}}) {
      for (const Split split : splits_of(shape)) {
        const DNDarray y = x.reshape(shape, split);
        EXPECT_TRUE(holds(y, {shape, whole.values}));
        EXPECT_TRUE(split ? y.split() == split : y.split().has_value() == x.split().has_value());
      }
    }
  });
  EXPECT_TRUE(holds(ones({1, 1}, {.split = 1}).reshape({}), {{}, {1}}));
  EXPECT_TRUE(holds(ones({3, 0}, {.split = 0}).reshape({0, 5}), {{0, 5}, {}}));
  EXPECT_TRUE(throws<ValueError>("(6,)", [] { arange(6, {.split = 0}).reshape({4, -1}); }));
}

TEST_P(Layout, ReshapeIsAViewWhileTheSplitAxisStaysWhole) {
  const DNDarray x = zeros({2, 3, 4, 2}, {.split = 2});
  EXPECT_EQ(x.reshape({6, 8}).split(), 1);
  x.reshape({6, 8}) += 1;
  x.reshape({48}) += 1;
  EXPECT_TRUE(holds(x, {x.shape(), Values(48, 1)}));
}

// A shard of one row could always be a view.
TEST_P(Layout, ReshapeIsAViewOnAllRankCountsOrOnNone) {
  const DNDarray rows = zeros({4, 3}, {.split = 0}) + 0;
  const DNDarray columns = zeros({3, 4}, {.split = 1});
  rows[{Slice{}, Slice{.stop = 2}}].reshape({-1}) += 1;
  rows[Slice{.step = 2}].reshape({-1}) += 1;
  columns.transpose(0, 1).reshape({-1}) += 1;
  EXPECT_EQ(sum(rows).item<int>(), 0);
  EXPECT_EQ(sum(columns).item<int>(), 0);

  rows[Slice{1}].reshape({3, 1, 3}).reshape({-1}) += 1;
  rows[Slice{.step = 2}].reshape({2, 3, 1}) += 10;
  EXPECT_EQ(sum(rows, 1).tolist<int>(), (std::vector{30, 3, 33, 3}));
}

TEST_P(Layout, ChangesOfLayoutAreFunctionsToo) {
  const DNDarray x = arange(20, {.split = 0})[Slice{.stop = 6}];
  EXPECT_TRUE(holds(balance(x), counting({6})) && balance(x).is_balanced());
  EXPECT_TRUE(holds(resplit(x), counting({6})) && !resplit(x).split());
  const DNDarray matrix = reshape(x, {2, -1}, 1);
  EXPECT_TRUE(holds(matrix, counting({2, 3})) && matrix.split() == 1);
  EXPECT_EQ(resplit(matrix, 0).split(), 0);
}

TEST_P(Layout, NoRankHoldsMuchMoreThanItsShare) {
  const DNDarray x = ones({2, 42, 2100}, {.split = 1});
  const DNDarray rows = x.reshape({-1, 4}, 0);
  const DNDarray skewed = arange(rows.shape(0), {.split = 0}) % 100;
  const auto shards_needed = [&](const std::function<void()>& work) {
    const PeakMemory peak;
    work();
    return static_cast<double>(peak.growth()) / static_cast<double>(x.larray().nbytes());
  };
  EXPECT_LT(shards_needed([&] { x.resplit(2); }), 3.5);
  EXPECT_LT(shards_needed([&] { x.reshape({3, 28, 2100}, 2); }), 4.5);
  EXPECT_LT(shards_needed([&] { x[{Slice{}, Slice{.step = -1}}]; }), 3.5);
  EXPECT_LT(shards_needed([&] { take(rows, skewed); }), 7);
  EXPECT_LT(shards_needed([&] { to_string(x); }), 0.5);
}

TEST_P(Layout, ResultsStayOnTheirSubgroup) {
  const Communicator half = Communicator::world().split(rank() % 2);
  const double scale = 1 + rank() % 2;
  const DNDarray x = arange(6, {.split = 0, .comm = half}).reshape({3, 2}) * scale;
  for (const DNDarray& y : {x + x[0], x.resplit(1), take(x, {1}), sum(x), zeros_like(x)}) {
    EXPECT_TRUE(y.comm() == half);
  }
  EXPECT_EQ(sum(x[Slice{.step = -1}]).item<double>(), 15 * scale);
  if (ranks() > 1) {
    EXPECT_TRUE(throws<ValueError>("different groups", [&] { x + ones({3, 2}, {.split = 0}); }));
  }
}

TEST_P(Layout, PrintsTheSameOnEveryCut) {
  const auto values = [](const std::string& text) { return text.substr(0, text.find("shape=")); };
  for (const Shape& shape : {Shape{3, 2}, Shape{40, 30}, Shape{2, 600}, Shape{0, 2}}) {
    const std::string expected = values(to_string(spread(counting(shape), {})));
    for_each_layout(counting(shape),
                    [&](const DNDarray& x) { EXPECT_EQ(values(to_string(x)), expected); });
  }
  EXPECT_EQ(to_string(arange(9000, {.split = 0})[Slice{2000, 4000}].to(cpu)),
            "DNDarray([2000, 2001, 2002, ..., 3997, 3998, 3999], shape=(2000,), dtype=int64, "
            "device=cpu, split=0)");
}

TEST(ArrayPrinting, OnOneRankAloneIsAnErrorThatSaysWhy) {
  if (ranks() == 1) GTEST_SKIP() << "needs two ranks";
  const DNDarray x = arange(5, {.split = 0});
  if (rank() == 0) {
    EXPECT_TRUE(throws<CommError>("printing a split array is collective", [&] { to_string(x); }));
  } else {
    EXPECT_TRUE(throws<CommError>("ranks disagree", [&] { sum(x); }));
  }
}

TEST(LargeArray, CountsPastTwoToThe31) {
  if (ranks() != 2) GTEST_SKIP() << "runs on two ranks, for its memory";
  constexpr Index count = (Index{1} << 31) + 8;
  if (!all_have_memory(2 * count)) GTEST_SKIP() << "needs 4 GiB of memory for each rank";
  const DNDarray x = ones({count}, {.split = 0, .dtype = uint8});
  EXPECT_EQ(sum(x).item<Index>(), count);
  x[-2] = 3;
  EXPECT_EQ(argmax(x).item<Index>(), count - 2);
  {
    const Tensor whole = gather(x);
    EXPECT_EQ(sum(whole).item<Index>(), count + 2);
    EXPECT_EQ(whole[-2].item<int>(), 3);
  }
  empty_cache();
  {
    const DNDarray columns = x.reshape({2, -1}).resplit(1);
    EXPECT_EQ(sum(columns).item<Index>(), count + 2);
    EXPECT_EQ(argmax(columns).item<Index>(), count - 2);
  }
  empty_cache();
}

}  // namespace
}  // namespace hearth::test
