#include <complex>

#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Creation);

TEST(LocalPartition, KnowsEveryRanksPart) {
  const Partition even({2, 7}, -1, 3);
  EXPECT_EQ(even.split(), 1);
  EXPECT_EQ(even.counts(), (Counts{3, 2, 2}));
  EXPECT_EQ(even.local_shape(2), (Shape{2, 2}));
  EXPECT_TRUE(even.is_balanced());
  EXPECT_TRUE(even == Partition({2, 7}, 1, Counts{3, 2, 2}));

  const Partition uneven({5}, 0, Counts{0, 2, 0, 3, 0});
  EXPECT_FALSE(uneven.is_balanced());
  EXPECT_EQ(uneven.owner(0), 1);
  EXPECT_EQ(uneven.owner(2), 3);
  EXPECT_TRUE(throws<IndexError>("5", [&] { uneven.owner(5); }));
  EXPECT_TRUE(throws<ValueError>("(2, 2)", [] { Partition({5}, 0, Counts{2, 2}); }));
  EXPECT_TRUE(throws<ValueError>("(6, -1)", [] { Partition({5}, 0, Counts{6, -1}); }));
}

TEST(LocalPartition, RefusesRanksAndCutsThatItLacks) {
  const Partition cut({5}, 0, 2);
  EXPECT_EQ(cut.offset(2), 5);
  EXPECT_TRUE(throws<IndexError>("rank 2", [&] { cut.count(2); }));
  EXPECT_TRUE(throws<IndexError>("rank 3", [&] { cut.offset(3); }));
  EXPECT_TRUE(throws<IndexError>("rank -1", [&] { cut.local_shape(-1); }));

  const Partition whole({5});
  EXPECT_TRUE(throws<ValueError>("replicated", [&] { whole.count(0); }));
  EXPECT_TRUE(throws<ValueError>("replicated", [&] { whole.offset(0); }));
  EXPECT_TRUE(throws<ValueError>("replicated", [&] { whole.ranks(); }));
  EXPECT_TRUE(throws<ValueError>("replicated", [&] { whole.counts(); }));
}

TEST_P(Creation, AnArrayIsDefinedOnEveryRankOrOnNone) {
  const DNDarray x = ones({1}, {.split = 0}).requires_grad_();
  EXPECT_FALSE(DNDarray().defined());
  EXPECT_TRUE(x.defined());
  EXPECT_FALSE(x.grad().defined());
  sum(x).backward();
  EXPECT_TRUE(x.grad().defined());
}

TEST_P(Creation, FactoriesFillEveryDtypeOnEverySplit) {
  for (const DType dtype : all_dtypes) {
    for (const Shape& shape : {Shape{5, 2}, Shape{0, 3}, Shape{}}) {
      for (const Split split : splits_of(shape)) {
        const DNDarray x = ones(shape, {.split = split, .dtype = dtype});
        EXPECT_TRUE(holds(x, {shape, Values(size_of(shape), 1)}));
        EXPECT_TRUE(x.dtype() == dtype && x.split() == split && x.device() == device());
        EXPECT_TRUE(x.is_balanced());
        EXPECT_TRUE(holds(zeros_like(x), {shape, Values(size_of(shape), 0)}));
      }
    }
  }
  EXPECT_EQ(zeros({2}).dtype(), float32);
  EXPECT_EQ(full({2}, 7).dtype(), int64);
  EXPECT_TRUE(holds(full({3}, 2.5, {.split = -1}), {{3}, {2.5, 2.5, 2.5}}));
}

TEST_P(Creation, LikeFormsKeepAnUnevenCut) {
  const DNDarray x = spread(counting({9, 2}), 0, int16, 3);
  const DNDarray like = full_like(x, 4);
  EXPECT_TRUE(like.partition() == x.partition() && like.dtype() == int16);
  EXPECT_TRUE(holds(like, {{9, 2}, Values(18, 4)}));
  const DNDarray other = ones_like(x, {.split = 1, .dtype = float64});
  EXPECT_TRUE(other.split() == 1 && other.dtype() == float64);
  EXPECT_EQ(empty_like(x).lshape_map()[rank()], x.lshape());
}

TEST_P(Creation, RangesDoNotDependOnTheCut) {
  for (const Split split : {Split(), Split(0)}) {
    const ArrayOptions options{.split = split};
    EXPECT_TRUE(holds(arange(5, options), counting({5})));
    EXPECT_TRUE(holds(arange(4, -5, -3, options), {{3}, {4, 1, -2}}));
    EXPECT_TRUE(holds(arange(5, 2, options), {{0}, {}}));
    EXPECT_TRUE(holds(arange(1, 2, 0.25, options), {{4}, {1, 1.25, 1.5, 1.75}}));
    EXPECT_TRUE(holds(linspace(-1, 1, 5, options), {{5}, {-1, -0.5, 0, 0.5, 1}}));
    EXPECT_TRUE(holds(linspace(0, 1, 4, false, options), {{4}, {0, 0.25, 0.5, 0.75}}));
    EXPECT_TRUE(holds(linspace(3, 9, 1, options), {{1}, {3}}));
    EXPECT_TRUE(holds(imag(linspace(0, std::complex(1.0, 2.0), 3, options)), {{3}, {0, 1, 2}}));
  }
  for (const Split split : splits_of({4, 2})) {
    EXPECT_TRUE(holds(eye(4, 2, {.split = split}), {{4, 2}, {1, 0, 0, 1, 0, 0, 0, 0}}));
    EXPECT_TRUE(holds(eye(2, {.split = split}), {{2, 2}, {1, 0, 0, 1}}));
  }
  EXPECT_EQ(arange(3).dtype(), int64);
  EXPECT_EQ(arange(3.0).dtype(), float32);
  EXPECT_EQ(linspace(0, 0.7, 50, {.split = 0, .dtype = float64})[-1].item<double>(), 0.7);
}

TEST_P(Creation, KeepsPrecision) {
  const Serial expected{{3}, {16777217, 16777218, 16777219}};
  const ArrayOptions doubles{.split = 0, .dtype = float64};
  EXPECT_TRUE(holds(array(expected.values, {.split = 0}), expected));
  EXPECT_TRUE(holds(arange(16777217.0, 16777220.0, doubles), expected));
  EXPECT_TRUE(holds(linspace(16777217, 16777219, 3, doubles), expected));
  EXPECT_EQ(full({}, 16777217.0, {.dtype = float64}).item<double>(), 16777217);
  const Index large = (Index{1} << 62) + 1;
  EXPECT_EQ(arange(-large, large + 1, large, {.split = 0}).tolist<Index>(),
            (std::vector<Index>{-large, 0, large}));
}

TEST_P(Creation, TakesListsVectorsAndNumbers) {
  const DNDarray matrix = array({{0, 1, 2}, {3, 4, 5}}, {.split = 1});
  EXPECT_TRUE(holds(matrix, counting({2, 3})));
  EXPECT_TRUE(matrix.dtype() == int32 && matrix.device() == device());
  EXPECT_TRUE(holds(array({{{0.0}, {1.0}}, {{2.0}, {3.0}}}), counting({2, 2, 1})));
  EXPECT_TRUE(holds(asarray({true, false}, {.split = 0}), {{2}, {1, 0}}));
  EXPECT_TRUE(holds(array(2.5), {{}, {2.5}}));
  const std::vector<float> values{0, 1, 2, 3, 4, 5};
  EXPECT_TRUE(holds(array(values, {3, 2}), counting({3, 2})));
  EXPECT_TRUE(holds(asarray(values, Shape{1, 6}, {.split = 1, .dtype = int8}), counting({1, 6})));
  EXPECT_TRUE(holds(array(std::vector<int>{}, {.split = 0}), {{0}, {}}));

  EXPECT_EQ(matrix.tolist<int>(), (std::vector{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(matrix.tolist<int>(true), matrix.larray().tolist<int>());
}

TEST_P(Creation, AsarrayCopiesOnlyWhenItMust) {
  const DNDarray x = zeros({7}, {.split = 0});
  array(x) += 1;
  asarray(x, {.dtype = float64}) += 1;
  asarray(x, {.split = 0, .dtype = float32}) += 2;
  asarray(x.larray(), {.is_split = 0}) += 3;
  EXPECT_TRUE(holds(x, {{7}, Values(7, 5)}));

  const DNDarray replicated = zeros({7});
  asarray(replicated, {.split = 0}) += 1;
  array(replicated.larray()) += 1;
  EXPECT_TRUE(holds(replicated, {{7}, Values(7, 0)}));

  std::vector<float> values{1, 2};
  const float* buffer = values.data();
  EXPECT_NE(asarray(values, {.device = cpu}).larray().data<float>(), buffer);
  EXPECT_EQ(asarray(std::move(values), {.device = cpu}).larray().data<float>(), buffer);
}

TEST_P(Creation, IsSplitJoinsUnevenPieces) {
  Values expected;
  for (int r = 0; r < ranks(); ++r) expected.insert(expected.end(), r, r);
  const auto length = static_cast<Index>(expected.size());
  EXPECT_TRUE(holds(array(std::vector(rank(), rank()), {.is_split = 0}), {{length}, expected}));
  const DNDarray filled = full({1, rank()}, rank(), {.is_split = -1});
  EXPECT_TRUE(holds(filled, {{1, length}, expected}));
  EXPECT_EQ(filled.split(), 1);
}

TEST_P(Creation, PiecesThatDisagreeRaiseOnAllRanks) {
  if (ranks() == 1) GTEST_SKIP() << "needs two ranks";
  const bool odd = rank() == ranks() - 1;
  const ArrayOptions rows{.is_split = 0};
  EXPECT_TRUE(throws<ValueError>("(2, 4)", [&] { ones({2, odd ? 4 : 3}, rows); }));
  EXPECT_TRUE(throws<ValueError>("shape ()", [&] { ones(odd ? Shape{} : Shape{2}, rows); }));
  EXPECT_TRUE(throws<ValueError>("-1", [&] { ones({odd ? -1 : 1}, rows); }));
  EXPECT_TRUE(throws<ValueError>("is_split 1", [&] { ones({2, 2}, {.is_split = odd ? 1 : 0}); }));
  EXPECT_TRUE(throws<ValueError>(
      "int8", [&] { array(Tensor::ones({2}, {.dtype = odd ? int8 : int16}), rows); }));
  EXPECT_TRUE(throws<ValueError>("3 values", [&] {
    array(Values(odd ? 3 : 4), Shape{2, 2}, rows);
  }));
}

TEST_P(Creation, RefusesBadArguments) {
  EXPECT_TRUE(throws<IndexError>("ones", [] { ones({2, 2}, {.split = 2}); }));
  EXPECT_TRUE(throws<ValueError>("not both", [] { ones({2}, {.split = 0, .is_split = 0}); }));
  EXPECT_TRUE(throws<ValueError>("zeros", [] { zeros({-1}); }));
  EXPECT_TRUE(throws<ValueError>("differ in length", [] { array({{1, 2}, {3}, {4, 5, 6}}); }));
  EXPECT_TRUE(throws<ValueError>("step", [] { arange(0, 5, 0); }));
  EXPECT_TRUE(throws<ValueError>("no length", [] { arange(1e300); }));
  EXPECT_TRUE(throws<ValueError>("299", [] { arange(300, {.dtype = uint8}); }));
  EXPECT_TRUE(throws<ValueError>("is_split", [] { arange(3, {.is_split = 0}); }));
  EXPECT_TRUE(throws<ValueError>("-2", [] { linspace(0, 1, -2); }));
  EXPECT_TRUE(throws<ValueError>("(2,)", [] { ones({2}, {.split = 0}).item(); }));
  EXPECT_TRUE(throws<ValueError>("shard", [] { DNDarray(Tensor::ones({3}), Partition({4}), {}); }));
}

}  // namespace
}  // namespace hearth::test
