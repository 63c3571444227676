#include <algorithm>
#include <cmath>
#include <complex>
#include <hearth/core/manipulation.hpp>
#include <hearth/core/random.hpp>
#include <hearth/core/sorting.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <map>
#include <numeric>

#include "support/memory.hpp"
#include "support/ordering.hpp"
#include "support/threads.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArraySorting);

/// The first `count` of each line along `axis`, sorted, and where they were.
std::pair<Serial, Serial> sorted_lines(const Serial& x, int axis, bool descending, Index count) {
  const Index length = x.shape[axis];
  const Index inner = size_of(Shape(x.shape.begin() + axis + 1, x.shape.end()));
  Shape shape = x.shape;
  shape[axis] = count;
  Serial values{shape, Values(size_of(shape))};
  Serial indices = values;
  for (Index line = 0; count > 0 && line < size_of(shape) / count; ++line) {
    const auto at = [&](Index i) {
      return x.values[(line / inner * length + i) * inner + line % inner];
    };
    std::vector<Index> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) {
      return descending ? comes_before(at(b), at(a)) : comes_before(at(a), at(b));
    });
    for (Index i = 0; i < count; ++i) {
      const Index slot = (line / inner * count + i) * inner + line % inner;
      values.values[slot] = at(order[i]);
      indices.values[slot] = static_cast<double>(order[i]);
    }
  }
  return {values, indices};
}

void expect_sorts(const DNDarray& x, const Serial& whole, int axis, bool descending) {
  const auto [values, indices] = sorted_lines(whole, axis, descending, whole.shape[axis]);
  const DNDarray sorted = sort(x, {.axis = axis, .descending = descending});
  const DNDarray order = argsort(x, {.axis = axis, .descending = descending});
  EXPECT_TRUE(holds(sorted, values));
  EXPECT_TRUE(holds(order, indices));
  EXPECT_EQ(sorted.dtype(), x.dtype());
  EXPECT_EQ(order.dtype(), int64);
  EXPECT_EQ(sorted.split(), x.split());
  EXPECT_TRUE(x.split() == axis ? sorted.is_balanced() : sorted.partition() == x.partition());
  EXPECT_TRUE(order.partition() == sorted.partition());
}

void expect_top(const DNDarray& x, const Serial& whole, int axis, bool largest, Index k) {
  const auto [values, indices] = sorted_lines(whole, axis, largest, k);
  const auto best = topk(x, k, {.axis = axis, .largest = largest});
  EXPECT_TRUE(holds(best.values, values));
  EXPECT_TRUE(holds(best.indices, indices));
  EXPECT_EQ(best.values.split(), x.split());
  EXPECT_TRUE(x.split() != axis || best.indices.is_balanced());
}

TEST_P(ArraySorting, MatchesAStableSerialSortOnEveryLayout) {
  for (const Shape& shape : {Shape{23}, Shape{2, 9}, Shape{3, 5, 4}, Shape{0, 3}, Shape{1}}) {
    const Serial whole = digits(shape, 1);
    for_each_layout(
        whole,
        [&](const DNDarray& x) {
          for (int axis = 0; axis < shape.size(); ++axis) {
            for (const bool descending : {false, true}) {
              expect_sorts(x, whole, axis, descending);
              expect_top(x, whole, axis, descending, descending ? shape[axis] / 2 : shape[axis]);
            }
          }
          EXPECT_TRUE(holds(x, whole));
        },
        float32);
  }
}

TEST_P(ArraySorting, OrdersEveryRealDtypeAndItsExtremes) {
  for (const DType dtype : all_dtypes) {
    if (is_complex(dtype)) continue;
    const Serial whole = awkward_values(dtype);
    for (const bool descending : {false, true})
      expect_sorts(spread(whole, 0, dtype, 3), whole, 0, descending);
  }
  using Wide = std::vector<std::uint64_t>;
  const Wide wide{~0ULL, 0, ~0ULL - 1, 1ULL << 63U};
  EXPECT_EQ(sort(array(wide, {.split = 0})).tolist<std::uint64_t>(),
            (Wide{0, 1ULL << 63U, ~0ULL - 1, ~0ULL}));
}

TEST_P(ArraySorting, KeepsTheSignsOfZerosAndCountsThemEqual) {
  const DNDarray x = array({0.0, -0.0, -1.0, 0.0, -0.0}, {.split = 0});
  EXPECT_EQ(signbit(sort(x)).tolist<int>(), (std::vector{1, 1, 1, 0, 0}));
  EXPECT_EQ(argsort(x).tolist<int>(), (std::vector{2, 0, 1, 3, 4}));
  EXPECT_EQ(signbit(topk(x, 3).values).tolist<int>(), (std::vector{0, 1, 0}));
}

TEST_P(ArraySorting, LongLinesOfEveryPatternAreSortedByThreadsAndRanks) {
  const Index length = ranks() == 1 ? 170003 : 40001;
  int turn = 0;
  for (const Serial& whole : hard_patterns(length)) {
    const ScopedThreads threads(ranks() == 1 ? 2 + turn++ % 4 : 1);
    const DNDarray x = spread(whole, 0, ranks() % 2 == 1 ? float32 : float64, 2);
    expect_sorts(x, whole, 0, false);
    expect_top(x, whole, 0, true, 70);
  }
}

TEST_P(ArraySorting, ManyLinesAndViewsAreSorted) {
  for (const Shape& shape : {Shape{700, 9}, Shape{2, 20011}, Shape{600, 40}}) {
    const Serial whole{shape, random_values(size_of(shape), 5)};
    expect_sorts(spread(whole, 1, float32), whole, 1, false);
  }
  const Serial whole = digits({6, 8}, 2);
  const Indexers key{Slice{.step = 2}, Slice{.step = -1}};
  expect_sorts(spread(whole, 0, int16).index(key).transpose(0, 1),
               permuted(sliced(whole, key), {1, 0}), 1, true);
}

TEST_P(ArraySorting, NoPatternGivesOneRankMoreThanItsShare) {
  const Index length = Index{50000} * ranks();
  for (const Serial& whole : hard_patterns(length)) {
    const DNDarray x = spread(whole, 0, float32);
    const auto peak_of = [&](DNDarray (*function)(const DNDarray&, const SortOptions&)) {
      const PeakMemory peak;
      const DNDarray result = function(x, {});
      const auto input = static_cast<double>(x.local().nbytes());
      return (static_cast<double>(peak.growth()) + input) /
             (input + static_cast<double>(result.local().nbytes()));
    };
    EXPECT_LT(peak_of(sort), 3);
    EXPECT_LT(peak_of(argsort), 3);
  }
}

TEST_P(ArraySorting, TensorsSortToo) {
  const Tensor x = Tensor::from_vector(std::vector{3, 1, 2, 0, 5, 5}, Shape{2, 3});
  EXPECT_TRUE(near(sort(x), {1, 2, 3, 0, 5, 5}));
  EXPECT_TRUE(near(argsort(x, {.axis = 0}), {1, 0, 0, 0, 1, 1}));
  EXPECT_TRUE(near(topk(x, 2).indices, {0, 2, 1, 2}));
}

TEST_P(ArraySorting, UniqueMatchesASerialCount) {
  for (const Shape& shape : {Shape{17}, Shape{4, 3, 2}, Shape{0, 2}, Shape{1}, Shape{}}) {
    const Serial whole = digits(shape, 4);
    std::map<double, std::vector<Index>> places;
    for (Index i = 0; i < size_of(shape); ++i) places[whole.values[i]].push_back(i);
    Serial values{{std::ssize(places)}, {}};
    Serial indices = values;
    Serial counts = values;
    Serial inverse = whole;
    for (const auto& [value, own] : places) {
      for (const Index i : own) inverse.values[i] = static_cast<double>(values.values.size());
      values.values.push_back(value);
      indices.values.push_back(static_cast<double>(own[0]));
      counts.values.push_back(static_cast<double>(own.size()));
    }
    for (const DType dtype : {int8, complex64}) {
      for_each_layout(
          whole,
          [&](const DNDarray& x) {
            const UniqueAll found = unique_all(x);
            EXPECT_TRUE(holds(found.values, values));
            EXPECT_TRUE(holds(found.indices, indices));
            EXPECT_TRUE(holds(found.counts, counts));
            EXPECT_TRUE(holds(found.inverse_indices, inverse));
            EXPECT_TRUE(found.inverse_indices.partition() == x.partition());
            EXPECT_TRUE(found.values.is_balanced() &&
                        found.counts.partition() == found.values.partition());
            EXPECT_TRUE(holds(unique_values(x), values));
            EXPECT_TRUE(holds(unique_counts(x).counts, counts));
          },
          dtype);
    }
  }
}

TEST_P(ArraySorting, OrderDoesNotDependOnTheSplit) {
  const DNDarray x = array({3, 1, 3, 1, 2}, {.split = 0});
  EXPECT_EQ(unique_values(x).tolist<int>(), (std::vector{1, 2, 3}));
  EXPECT_EQ(argsort(x).tolist<int>(), (std::vector{1, 3, 4, 0, 2}));
}

TEST_P(ArraySorting, UniqueKeepsEachNanAndMergesZeros) {
  const DNDarray x = array({NAN, -0.0F, 1.0F, 0.0F, NAN}, {.split = 0});
  EXPECT_TRUE(holds(unique_counts(x).values, {{4}, {0, 1, NAN, NAN}}));
  EXPECT_TRUE(holds(unique_counts(x).counts, {{4}, {2, 1, 1, 1}}));
  EXPECT_TRUE(holds(unique_inverse(x).inverse_indices, {{5}, {2, 0, 1, 0, 3}}));
  using Z = std::complex<double>;
  EXPECT_EQ(unique_values(array({Z(1, 2), Z(1, -1), Z(0, 9), Z(1, 2)}, {.split = 0})).tolist<Z>(),
            (std::vector{Z(0, 9), Z(1, -1), Z(1, 2)}));
}

TEST_P(ArraySorting, SearchAndMembershipMatchSerialLoops) {
  // Each of the two is the small one, and then neither.
  for (const auto& [length, shape] : {std::pair(2, Shape{5, 6}),
                                      {40, Shape{2}},
                                      {14, Shape{4, 3}},
                                      {0, Shape{3}},
                                      {3, Shape{}},
                                      {3, Shape{0, 2}}}) {
    Serial table = digits({length}, 6);
    for (double& value : table.values) value = value == 2 ? NAN : value;
    std::ranges::sort(table.values, comes_before);
    Serial queries = digits(shape, 7);
    for (double& value : queries.values) value = value == 0 ? NAN : value - 1;
    Serial left = queries;
    Serial right = queries;
    Serial member = queries;
    for (std::size_t i = 0; i < queries.values.size(); ++i) {
      const double query = queries.values[i];
      const auto run = std::ranges::equal_range(table.values, query, comes_before);
      left.values[i] = static_cast<double>(run.begin() - table.values.begin());
      right.values[i] = static_cast<double>(run.end() - table.values.begin());
      member.values[i] = std::ranges::count(table.values, query) > 0 ? 1 : 0;
    }
    for (const Split split : {Split(), Split(0)}) {
      const DNDarray sorted = spread(table, split, float32, 2);
      for_each_layout(queries, [&](const DNDarray& x) {
        EXPECT_TRUE(holds(searchsorted(sorted, x), left));
        EXPECT_TRUE(holds(searchsorted(sorted, x, {.side = Side::right}), right));
        EXPECT_TRUE(holds(isin(x, flip(sorted)), member));
        EXPECT_TRUE(searchsorted(sorted, x).partition() == x.partition());
        EXPECT_TRUE(isin(x, sorted).partition() == x.partition());
      });
      const DNDarray x = spread(queries, splits_of(shape).back());
      const DNDarray shuffled = flip(sorted);
      EXPECT_TRUE(holds(searchsorted(shuffled, x, {.sorter = argsort(shuffled)}), left));
      EXPECT_TRUE(holds(logical_not(isin(x.astype(complex128), sorted, {.invert = true})), member));
    }
  }
}

TEST_P(ArraySorting, IntegersMeetFloatsWithoutRounding) {
  const DNDarray x = array({16777217, 16777216}, {.split = 0});
  EXPECT_EQ(isin(x, array({16777216.0F})).tolist<int>(), (std::vector{0, 1}));
  EXPECT_EQ(searchsorted(array({16777216.0F}), x).tolist<int>(), (std::vector{1, 0}));
}

TEST_P(ArraySorting, APermutationIsTheSameOnEveryLayoutAndUniform) {
  random::seed(5);
  const DNDarray alone = random::permutation(101, {.comm = Communicator::self()});
  const Serial order{{101}, alone.tolist<double>()};
  EXPECT_TRUE(holds(sort(alone), counting({101})));
  random::seed(5);
  EXPECT_TRUE(holds(random::permutation(101, {.split = 0, .dtype = int8}), order));
  const Serial rows = counting({101, 2});
  for_each_layout(rows, [&](const DNDarray& x) {
    random::seed(5);
    EXPECT_TRUE(holds(random::permutation(x), taken(rows, alone.tolist<Index>(), 0)));
  });
  std::map<std::vector<int>, int> seen;
  for (int draw = 0; draw < 600; ++draw)
    ++seen[random::permutation(3, {.comm = Communicator::self()}).tolist<int>()];
  EXPECT_EQ(seen.size(), 6);
  for (const auto& [arrangement, count] : seen) EXPECT_NEAR(count, 100, 40);
}

TEST_P(ArraySorting, BadArgumentsThrowOnAllRanks) {
  const DNDarray x = zeros({4, 2}, {.split = 0});
  const DNDarray v = zeros({4}, {.split = 0});
  EXPECT_TRUE(throws<IndexError>("sort", [&] { sort(x, {.axis = 2}); }));
  EXPECT_TRUE(throws<IndexError>("argsort", [&] { argsort(zeros({})); }));
  EXPECT_TRUE(
      throws<TypeError>("sort: complex64 has no order", [&] { sort(x.astype(complex64)); }));
  EXPECT_TRUE(throws<ValueError>("topk: k is 3", [&] { topk(x, 3); }));
  EXPECT_TRUE(throws<ValueError>("topk: k is -1", [&] { topk(x, -1); }));
  EXPECT_TRUE(throws<ValueError>("searchsorted: expected a vector", [&] { searchsorted(x, v); }));
  EXPECT_TRUE(throws<IndexError>(
      "searchsorted", [&] { searchsorted(v, v, {.sorter = arange(1, 5, {.split = 0})}); }));
  EXPECT_TRUE(
      throws<TypeError>("isin: uint64 and int8", [&] { isin(v.astype(uint64), v.astype(int8)); }));
  EXPECT_TRUE(throws<ValueError>("permutation", [&] { random::permutation(-1); }));
  EXPECT_TRUE(throws<ValueError>("permutation: 299 does not fit",
                                 [&] { random::permutation(300, {.dtype = uint8}); }));
}

}  // namespace
}  // namespace hearth::test
