#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayIndexing);

constexpr Slice whole_axis;

std::vector<Indexers> keys() {
  return {{3},
          {-1, 2},
          {whole_axis, 0},
          {Slice{1, 6, 2}, Slice{1}},
          {Slice{5, 2}},
          {backwards, Slice{3, 0, -2}},
          {newaxis, Slice{-2, -99, -3}, newaxis, 1},
          {Slice{0, std::nullopt, -1}, Slice{-99, 99, 99}}};
}

TEST_P(ArrayIndexing, ReadsWhatASerialSliceDoes) {
  const Serial whole = counting({7, 4});
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Indexers& key : keys()) EXPECT_TRUE(holds(x.index(key), sliced(whole, key)));
    EXPECT_TRUE(holds(x[{ellipsis, -1}], sliced(whole, {whole_axis, 3})));
  });
}

TEST_P(ArrayIndexing, SliceBoundsArePythons) {
  const DNDarray a = arange(7, {.split = 0});
  EXPECT_TRUE(holds(a[Slice{0, std::nullopt, -1}], {{1}, {0}}));
  EXPECT_TRUE(holds(a[Slice{5, 2}], {{0}, {}}));
  EXPECT_TRUE(holds(a[Slice{.stop = 0}], {{0}, {}}));
  EXPECT_TRUE(holds(arange(11, {.split = 0})[Slice{.step = 3}], {{4}, {0, 3, 6, 9}}));
}

TEST_P(ArrayIndexing, TheSplitFollowsItsAxis) {
  const DNDarray x = ones({4, 5, 6}, {.split = 1});
  EXPECT_TRUE(x[0].shape() == (Shape{5, 6}) && x[0].split() == 0);
  EXPECT_EQ((x[{newaxis, whole_axis, backwards}].split()), 2);
  EXPECT_FALSE((x[{whole_axis, 0}].split()));
  EXPECT_TRUE(holds(x + x[{0, 0, 0}], {x.shape(), Values(120, 2)}));
}

TEST_P(ArrayIndexing, WritesReachTheArray) {
  const Serial whole = counting({7, 4});
  for (const Indexers& key : keys()) {
    const Serial positions = selected_positions(whole.shape, key);
    const Serial values = digits(positions.shape, 1);
    Serial assigned = whole;
    Serial increased = whole;
    Serial filled = whole;
    for (std::size_t i = 0; i < values.values.size(); ++i) {
      const auto position = static_cast<std::size_t>(positions.values[i]);
      assigned.values[position] = values.values[i];
      increased.values[position] += values.values[i];
      filled.values[position] = -1;
    }
    for_each_layout(whole, [&](const DNDarray& original) {
      for (const Split split : splits_of(values.shape)) {
        const DNDarray x = original.copy();
        x.index(key) += spread(values, split, float64, 2);
        EXPECT_TRUE(holds(x, increased));
        x.index(key) = spread(values, split, int32);
        EXPECT_TRUE(holds(x, assigned));
      }
      original.index(key) = -1;
      EXPECT_TRUE(holds(original, filled));
    });
  }
}

TEST_P(ArrayIndexing, AssignedValuesBroadcast) {
  for_each_layout(counting({3, 2}), [](const DNDarray& x) {
    x[backwards] = array({7, 8}, {.split = 0});
    x[{Slice{1}, 0}] = array({9}, {.split = 0});
    EXPECT_TRUE(holds(x, {{3, 2}, {7, 8, 9, 8, 9, 8}}));
    EXPECT_TRUE(throws<ValueError>("(3,)", [&] { x[0] = ones({3}, {.split = 0}); }));
  });
}

TEST_P(ArrayIndexing, WritesThroughNamedAndChainedCopiesAreNotLost) {
  for_each_layout(counting({3, 2}), [](const DNDarray& x) {
    const DNDarray row = x[1];
    x += 10;
    row[0] += 100;
    EXPECT_TRUE(holds(row, {{2}, {112, 13}}));
    const DNDarray flipped = x[backwards];
    flipped[0][1] = 0;
    flipped.transpose(0, 1)[{0, 2}] *= 2;
    EXPECT_TRUE(holds(x, {{3, 2}, {20, 11, 112, 13, 14, 0}}));
    EXPECT_TRUE(holds(flipped, {{3, 2}, {14, 0, 112, 13, 20, 11}}));
    (x[1] + 0) += 1;
    x[1].copy() += 1;
    EXPECT_EQ(sum(x).item<int>(), 170);
  });
}

TEST_P(ArrayIndexing, ALongChainOfCopiesHoldsNoMemoryAndRefusesWrites) {
  DNDarray x = arange(1000, {.split = 0});
  const std::size_t before = memory_stats().allocated;
  for (int i = 0; i < 10; ++i) x = x[backwards];
  EXPECT_LE(memory_stats().allocated, before);
  EXPECT_TRUE(throws<ValueError>("copy()", [&] { x += 1; }));
  EXPECT_TRUE(holds(x, counting({1000})));
}

TEST_P(ArrayIndexing, OverlappingUpdatesReadTheOldValues) {
  for (const Index length : {6, 20000}) {
    const DNDarray a = arange(1, length + 1, {.split = 0});
    a[Slice{1}] += a[Slice{.stop = -1}];
    Serial odd = counting({length});
    for (double& value : odd.values) value = 2 * value + 1;
    EXPECT_TRUE(holds(a, odd));
    a[backwards] = a;
    EXPECT_TRUE(holds(a, sliced(odd, {backwards})));
  }
}

TEST_P(ArrayIndexing, AViewOutlivesItsTemporary) {
  const DNDarray view = (arange(8, {.split = 0}) * 2)[Slice{5}];
  const DNDarray reuser = arange(8, {.split = 0}) * 3;
  EXPECT_TRUE(holds(view, {{3}, {10, 12, 14}}));
}

TEST_P(ArrayIndexing, TakeFollowsTheOrderOfItsIndices) {
  EXPECT_TRUE(holds(take(arange(6, {.split = 0}), {5, 0, 3}), {{3}, {5, 0, 3}}));
  const Serial whole = counting({5, 6});
  using List = std::vector<Index>;
  for (const List& list : {List{4, -5, 2, 2, -1, 0, 3}, List(40, 1), List{}}) {
    const Serial positions{{static_cast<Index>(list.size())}, Values(list.begin(), list.end())};
    for_each_layout(whole, [&](const DNDarray& x) {
      for (const int axis : {0, 1}) {
        const Serial expected = taken(whole, list, axis);
        const DNDarray by_list = take(x, list, axis);
        EXPECT_TRUE(holds(by_list, expected));
        EXPECT_EQ(by_list.split(), x.split());
        const DNDarray by_array = take(x, spread(positions, 0, int16, 4), axis);
        EXPECT_TRUE(holds(by_array, expected));
        EXPECT_EQ(by_array.split(), x.split().value_or(axis));
      }
    });
  }
}

TEST_P(ArrayIndexing, BadIndicesRaiseOnAllRanks) {
  for_each_layout(counting({7}), [](const DNDarray& a) {
    EXPECT_TRUE(throws<IndexError>("7", [&] { a[7]; }));
    EXPECT_TRUE(throws<IndexError>("too many", [&] { a[{0, 0}]; }));
    EXPECT_TRUE(throws<ValueError>("step", [&] { a[Slice{.step = 0}]; }));
    EXPECT_TRUE(throws<IndexError>("index 7", [&] { take(a, {0, 7}); }));
    EXPECT_TRUE(throws<IndexError>("index -8", [&] { take(a, array({0, 1, -8}, {.split = 0})); }));
    EXPECT_TRUE(throws<IndexError>("18446744073709551615", [&] { take(a, array({~0ULL})); }));
    EXPECT_TRUE(throws<TypeError>("float64", [&] { take(a, a); }));
  });
}

}  // namespace
}  // namespace hearth::test
