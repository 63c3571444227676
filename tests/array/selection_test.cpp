#include <hearth/core/grad_mode.hpp>
#include <hearth/core/selection.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "support/serial.hpp"
#include "support/threads.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArraySelection);

constexpr Slice every;

/// A key for an array of shape (4, 5, 3), and what NumPy selects with it.
struct Case {
  const char* spelling;
  ArrayIndexers key;
  Shape shape;
  std::function<Shape(const Shape&)> source;  ///< The index that each of the result comes from.

  /// In the row order of the array.
  Serial positions() const {
    Serial result = counting(shape);
    for (double& value : result.values) {
      Shape index = shape;
      auto rest = static_cast<Index>(value);
      for (int axis = shape.size() - 1; axis >= 0; rest /= shape[axis--]) {
        index[axis] = rest % shape[axis];
      }
      const Shape from = source(index);
      value = static_cast<double>((from[0] * 5 + from[1]) * 3 + from[2]);
    }
    return result;
  }
};

/// Variant 0 replicates the keys' arrays. The others split them, unevenly, first or last.
std::vector<Case> cases(unsigned variant) {
  const auto made = [variant](const Shape& shape, const Values& values, DType dtype) {
    const bool whole = variant == 0 || shape.empty();
    return spread({shape, values}, whole ? Split() : Split(variant == 1 ? 0 : shape.size() - 1),
                  dtype, variant);
  };
  const auto mask = [&](const Shape& shape, const Shape& chosen) {
    Values values(size_of(shape));
    for (const Index position : chosen) values[position] = 1;
    return made(shape, values, bool_);
  };
  // These indices repeat, and fit every axis.
  static const Shape a{2, 0, 2, 1, 2, 0};
  static const Shape b{1, 2, 1, 0, 1, 1};
  static const Shape some{0, 3, 4, 9, 13, 14};
  static const Shape far{2, 13, 16, 44, 45};
  const DNDarray list = made({6}, Values(a.begin(), a.end()), uint8);
  const DNDarray other = made({6}, Values(b.begin(), b.end()), int64);
  const DNDarray grid = made({2, 3}, Values(a.begin(), a.end()), int32);
  const DNDarray column = made({2, 1}, {-1, -4}, int8);
  using At = const Shape&;
  // clang-format off
  return {
      {"[list]", {list}, {6, 5, 3}, [](At i) { return Shape{a[i[0]], i[1], i[2]}; }},
      {"[:, grid]", {every, grid}, {4, 2, 3, 3},
       [](At i) { return Shape{i[0], a[i[1] * 3 + i[2]], i[3]}; }},
      {"[::-1, None, ..., list]", {backwards, newaxis, ellipsis, list}, {4, 1, 5, 6},
       [](At i) { return Shape{3 - i[0], i[2], a[i[3]]}; }},
      {"[1:, list, other]", {Slice{1}, list, other}, {3, 6},
       [](At i) { return Shape{i[0] + 1, a[i[1]], b[i[1]]}; }},
      {"[column, :, other]", {column, every, other}, {2, 6, 5},
       [](At i) { return Shape{3 - 3 * i[0], i[2], b[i[1]]}; }},
      {"[1, :, list]", {1, every, list}, {6, 5}, [](At i) { return Shape{1, i[1], a[i[0]]}; }},
      {"[:, 4, list]", {every, 4, list}, {4, 6}, [](At i) { return Shape{i[0], 4, a[i[1]]}; }},
      {"[:, list, ..., other]", {every, list, ellipsis, other}, {6, 4},
       [](At i) { return Shape{i[1], a[i[0]], b[i[0]]}; }},
      {"[:, array(-2)]", {every, made({}, {-2}, int64)}, {4, 3},
       [](At i) { return Shape{i[0], 3, i[1]}; }},
      {"[no indices]", {made({0}, {}, int64)}, {0, 5, 3}, {}},
      {"[mask of 3 axes]", {mask({4, 5, 3}, far)}, {5},
       [](At i) { return Shape{far[i[0]] / 15, far[i[0]] / 3 % 5, far[i[0]] % 3}; }},
      {"[mask of 2 axes]", {mask({4, 5}, some)}, {6, 3},
       [](At i) { return Shape{some[i[0]] / 5, some[i[0]] % 5, i[1]}; }},
      {"[::-2, mask of 2 axes]", {Slice{.step = -2}, mask({5, 3}, some)}, {2, 6},
       [](At i) { return Shape{3 - 2 * i[0], some[i[1]] / 3, some[i[1]] % 3}; }},
      {"[2, :, mask]", {2, every, mask({3}, {0, 2})}, {2, 5},
       [](At i) { return Shape{2, i[1], 2 * i[0]}; }},
      {"[mask of 2 axes, list]", {mask({4, 5}, some), list}, {6},
       [](At i) { return Shape{some[i[0]] / 5, some[i[0]] % 5, a[i[0]]}; }},
      {"[:, all false]", {every, mask({5}, {})}, {4, 0, 3}, {}},
      {"[:, array(True)]", {every, mask({}, {0})}, {4, 1, 5, 3},
       [](At i) { return Shape{i[0], i[2], i[3]}; }},
      {"[array(False)]", {mask({}, {})}, {0, 4, 5, 3}, {}},
  };
  // clang-format on
}

TEST_P(ArraySelection, AMaskWithAnExtentOfZeroSelectsNothing) {
  for_each_layout(counting({2, 3}), [](const DNDarray& x) {
    const DNDarray none = zeros({0}, {.split = 0, .dtype = bool_});
    EXPECT_EQ(x[none].shape(), (Shape{0, 3}));
    EXPECT_EQ(x[zeros({2, 0}, {.dtype = bool_})].shape(), Shape{0});
    x[none] = 7;
    EXPECT_TRUE(holds(x, counting({2, 3})));
    EXPECT_THROW(x[zeros({1, 0}, {.dtype = bool_})], IndexError);
  });
}

TEST_P(ArraySelection, ReadsAndWritesWhatNumPyDoes) {
  const Serial whole = counting({4, 5, 3});
  for (const unsigned variant : {0U, 1U, 2U}) {
    for (const Case& test : cases(variant)) {
      SCOPED_TRACE(testing::Message() << test.spelling << ", variant " << variant);
      const Serial positions = test.positions();
      Serial values = counting(test.shape);
      Serial assigned = whole;
      for (std::size_t i = 0; i < values.values.size(); ++i) {
        assigned.values[static_cast<std::size_t>(positions.values[i])] = values.values[i] += 100;
      }
      const DNDarray source = spread(values, splits_of(test.shape)[variant % 2], int32, 3);
      for_each_layout(whole, [&](const DNDarray& x) {
        EXPECT_TRUE(holds(x.index(test.key), positions));
        x.index(test.key) = source;
        EXPECT_TRUE(holds(x, assigned));
      });
    }
  }
}

TEST_P(ArraySelection, TheResultsSplitFollowsTheManual) {
  const DNDarray x = spread(counting({9, 4}), 0, float64, 5);
  const DNDarray skewed = x[x < 14];
  EXPECT_TRUE(skewed.split() == 0 && skewed.is_balanced());
  const DNDarray rows = spread(digits({7}, 1), 0, int64, 6);
  EXPECT_EQ(x[rows].partition().counts(), rows.partition().counts());
  EXPECT_EQ(x.resplit()[rows].partition().counts(), rows.partition().counts());
  EXPECT_EQ((x[{every, rows % 4}].partition().counts()), x.partition().counts());
  EXPECT_EQ(x[array({{1, 2, 3}})].split(), 1);
  EXPECT_FALSE(x.resplit()[rows.resplit()].split());
}

TEST_P(ArraySelection, OnlyAssignmentToTheKeyReachesTheArray) {
  for_each_layout(counting({3, 2}), [](const DNDarray& x) {
    const DNDarray rows = array({2, 0, 2}, {.split = 0});
    DNDarray named = x[rows];
    named += 50;
    named[0] = -1;
    named[every] = -1;
    x[rows][0] = -1;
    x[rows].fill_(-1);
    (x[rows] + 1) += 1;
    EXPECT_TRUE(holds(x, counting({3, 2})));
    x[rows] += 10;
    x[x > 13] *= 2;
    x[1][array({1})] = 7;
    x[{every, array({true, false})}] -= array({{1}, {2}, {3}}, {.split = 0});
    EXPECT_TRUE(holds(x, {{3, 2}, {9, 11, 0, 7, 25, 30}}));
    const auto outlives_its_mask = [&] { return x[x > 0]; };
    EXPECT_TRUE(throws<ValueError>("one expression", [&] { outlives_its_mask() = 0; }));
  });
}

TEST_P(ArraySelection, KeysAndValuesMayBeTheArrayItself) {
  const DNDarray order = array({2, 0, 3, 1}, {.split = 0});
  order[order] = order[backwards];
  EXPECT_TRUE(holds(order, {{4}, {3, 2, 1, 0}}));
  const DNDarray flags = spread(digits({3, 5}, 2), 1, bool_);
  flags[flags] = false;
  EXPECT_FALSE(any(flags));
}

TEST_P(ArraySelection, AResultDoesNotKeepItsSourceAlive) {
  const std::size_t before = memory_stats().allocated;
  DNDarray x = arange(70000, {.split = 0});
  x = x[x < 7];
  EXPECT_LT(memory_stats().allocated - before, 4096U);
  EXPECT_TRUE(holds(x, counting({7})));
}

TEST_P(ArraySelection, TheLastOfManyEqualIndicesWins) {
  // All belong to the first rank, which takes them in several rounds.
  constexpr Index count = 30000;
  const DNDarray x = zeros({21}, {.split = 0, .dtype = int64});
  const DNDarray places = arange(count, {.split = 0});
  x[places % 3] = places;
  EXPECT_TRUE(holds(x[Slice{.stop = 4}], {{4}, {count - 3, count - 2, count - 1, 0}}));
  EXPECT_TRUE(array_equal(x[places % 3], places % 3 + (count - 3)));
}

TEST_P(ArraySelection, LongMasksOfEveryElementSize) {
  const ScopedThreads threads(ranks() == 1 ? 3 : 1);
  Serial whole = digits({50001}, 4);
  std::fill_n(whole.values.begin() + 3000, 5000, 0);
  Values chosen;
  Values positions;
  for (std::size_t i = 0; i < whole.values.size(); ++i) {
    if (whole.values[i] == 0) continue;
    chosen.push_back(whole.values[i]);
    positions.push_back(static_cast<double>(i));
  }
  const Tensor all = Tensor::from_vector(whole.values);
  for (const DType dtype : {uint8, bfloat16, float32, int64, complex128}) {
    const DNDarray x = array(all, {.split = 0, .dtype = dtype});
    EXPECT_TRUE(near(gather(x[x != 0]), chosen)) << dtype;
    EXPECT_TRUE(near(gather(nonzero(x)[0]), positions)) << dtype;
    const DNDarray copy = zeros_like(x);
    copy[x != 0] = x[nonzero(x)[0]];
    EXPECT_TRUE(near(gather(copy), whole.values)) << dtype;
  }
}

TEST_P(ArraySelection, NonzeroListsAndCountsInRowOrder) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const Serial whole{{2, 4}, {0, 3, -0.0, nan, -1, 0, 0, 0.5}};
  for_each_layout(whole, [&](const DNDarray& x) {
    const std::vector<DNDarray> indices = nonzero(x);
    EXPECT_TRUE(holds(indices.at(0), {{4}, {0, 0, 1, 1}}));
    EXPECT_TRUE(holds(indices.at(1), {{4}, {1, 3, 0, 3}}));
    EXPECT_TRUE(indices[0].dtype() == int64 && indices[0].is_balanced());
    EXPECT_EQ(indices[0].split().has_value(), x.split().has_value());
    EXPECT_TRUE(holds(count_nonzero(x), {{}, {4}}));
    EXPECT_TRUE(holds(count_nonzero(x, 0, {.keepdims = true}), {{1, 4}, {1, 1, 0, 2}}));
  });
  for_each_layout(counting({2, 0, 3}), [](const DNDarray& x) {
    EXPECT_TRUE(holds(nonzero(x).at(2), {{0}, {}}));
    EXPECT_TRUE(holds(x[x > 0], {{0}, {}}));
    x[x > 0] = 1;
    EXPECT_TRUE(holds(x[array({1, 1, 0})], {{3, 0, 3}, {}}));
  });
  const Tensor local = Tensor::from_vector(whole.values, whole.shape).transpose(0, 1);
  EXPECT_TRUE(near(nonzero(local).at(0), Values{0, 1, 3, 3}));
  EXPECT_TRUE(near(count_nonzero(local, 0), Values{2, 2}));
}

TEST_P(ArraySelection, TakeAlongAxisPicksFromEachLine) {
  const Serial lines{{3, 2}, {3, 0, -1, 1, 2, 2}};
  const Serial one_line{{2, 1}, {2, -3}};
  for_each_layout(counting({3, 4}), [&](const DNDarray& x) {
    for (const Split split : splits_of(lines.shape)) {
      const DNDarray picked = take_along_axis(x, spread(lines, split, int32, 2));
      EXPECT_TRUE(holds(picked, {{3, 2}, {3, 0, 7, 5, 10, 10}}));
      EXPECT_TRUE(x.split() != 0 || picked.partition().counts() == x.partition().counts());
      EXPECT_TRUE(holds(take_along_axis(x, spread(one_line, split, int64), 0),
                        {{2, 4}, {8, 9, 10, 11, 0, 1, 2, 3}}));
      EXPECT_TRUE(holds(take_along_axis(x[Slice{2}], spread(lines, split, int64)),
                        {{3, 2}, {11, 8, 11, 9, 10, 10}}));
    }
  });
}

TEST_P(ArraySelection, ResultsStayOnTheirSubgroup) {
  const Communicator half = Communicator::world().split(rank() % 2);
  const DNDarray x = arange(6 + rank() % 2, {.split = 0, .comm = half});
  x[x[x > 3]] = 0;
  EXPECT_TRUE(holds(nonzero(x)[0], {{3}, {1, 2, 3}}));
  EXPECT_TRUE(x[x > 0].comm() == half);
  if (ranks() > 1) {
    EXPECT_TRUE(throws<ValueError>("different groups", [&] { x[array({0})]; }));
  }
}

TEST_P(ArraySelection, BadKeysRaiseOnAllRanksAndChangeNothing) {
  for_each_layout(counting({7, 2}), [](const DNDarray& x) {
    const DNDarray far = array({0, 1, 7}, {.split = 0});
    EXPECT_TRUE(throws<IndexError>("index 7 is out of range for axis 0", [&] { x[far] = 0; }));
    EXPECT_TRUE(throws<IndexError>("index -7 is out of range for axis 1", [&] { x[{0, -far}]; }));
    EXPECT_TRUE(throws<IndexError>("mask of shape (3,)", [&] { x[far > 0]; }));
    EXPECT_TRUE(throws<IndexError>("too many", [&] { x[{x > 0, 0}]; }));
    EXPECT_TRUE(throws<TypeError>("float64", [&] { x[x]; }));
    EXPECT_TRUE(throws<ValueError>("(3,) and (2,)", [&] { x[{far % 2, array({0, 1})}]; }));
    EXPECT_TRUE(throws<ValueError>("(3,)", [&] { x[x > 9] = far; }));
    EXPECT_TRUE(throws<ValueError>("take_along_axis", [&] { take_along_axis(x, far); }));
    EXPECT_TRUE(throws<IndexError>("index 7", [&] { take_along_axis(x, far.reshape({3, 1}), 0); }));
    EXPECT_TRUE(throws<ValueError>("nonzero", [&] { nonzero(sum(x)); }));
    EXPECT_TRUE(throws<IndexError>("count_nonzero", [&] { count_nonzero(x, 2); }));
    EXPECT_TRUE(holds(x, counting({7, 2})));
  });
}

TEST_P(ArraySelection, TrackedAssignmentsAreRefused) {
  for_each_layout(counting({3, 2}), [](const DNDarray& x) {
    const DNDarray plain = x.copy();
    x.larray().requires_grad_();
    EXPECT_TRUE(throws<ValueError>("autograd", [&] { x[x > 1] = 0; }));
    EXPECT_TRUE(throws<ValueError>("autograd", [&] { plain[plain > 1] = sum(x); }));
    const NoGrad no_grad;
    x[x > 1] = 0;
    EXPECT_TRUE(holds(x, {{3, 2}, {0, 1, 0, 0, 0, 0}}));
  });
}

}  // namespace
}  // namespace hearth::test
