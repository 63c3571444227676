#include <cmath>
#include <complex>
#include <functional>
#include <hearth/core/tensor_functions.hpp>
#include <numeric>

#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayReduction);

double sample_variance(const Values& v) {
  if (v.size() < 2) return NAN;
  double squares = 0;
  for (const double x : v) squares += (x - mean_of(v)) * (x - mean_of(v));
  return squares / static_cast<double>(v.size() - 1);
}

TEST_P(ArrayReduction, MatchesSerialLoopsOnAnyAxes) {
  const auto product = [](const Values& v) {
    return std::accumulate(v.begin(), v.end(), 1.0, std::multiplies<>());
  };
  const auto deviation = [](const Values& v) { return std::sqrt(sample_variance(v)); };
  const Serial whole = digits({5, 2, 3}, 3);
  for_each_layout(whole, [&](const DNDarray& x) {
    bool keep = false;
    for (const Axes& axes : {Axes(), Axes(0), Axes(-2), Axes{0, 2}, Axes(2), Axes(Shape{})}) {
      keep = !keep;
      const auto serial = [&](const auto& op) { return reduced(whole, axes, keep, op); };
      EXPECT_TRUE(holds(sum(x, axes, {keep}), serial(total)));
      EXPECT_TRUE(holds(prod(x, axes, {keep}), serial(product)));
      EXPECT_TRUE(holds(mean(x, axes, {keep}), serial(mean_of), 1e-15));
      EXPECT_TRUE(holds(var(x, axes, {keep, 1}), serial(sample_variance), 1e-14));
      EXPECT_TRUE(holds(stddev(x, axes, {keep, 1}), serial(deviation), 1e-14));
      EXPECT_TRUE(holds(min(x, axes, {keep}), serial(least_of)));
      EXPECT_TRUE(holds(max(x, axes, {keep}), serial(most_of)));
      EXPECT_TRUE(holds(all(x, axes, {keep}), serial([](auto& v) { return least_of(v) > 0; })));
      EXPECT_TRUE(holds(any(x > 3, axes, {keep}), serial([](auto& v) { return most_of(v) > 3; })));
    }
    for (const Split axis : splits_of(whole.shape)) {
      const Axes axes = axis ? Axes(*axis) : Axes();
      EXPECT_TRUE(holds(argmin(x, axis), reduced(whole, axes, false, first_min)));
      EXPECT_TRUE(holds(argmax(x, axis, {true}), reduced(whole, axes, true, first_max)));
    }
  });
}

TEST_P(ArrayReduction, EveryDtypeGivesTheLocalResultType) {
  const Serial whole{{4}, {0, 1, 1, 0}};
  for (const DType dtype : all_dtypes) {
    SCOPED_TRACE(dtype);
    const DNDarray x = spread(whole, 0, dtype, 1);
    const Tensor local = gather(x);
    const auto check = [](const DNDarray& actual, const Tensor& like, double expected) {
      EXPECT_TRUE(holds(actual, {{}, {expected}}, 1e-16));  // A shard's mean may be 1/3.
      EXPECT_EQ(actual.dtype(), like.dtype());
    };
    check(sum(x), sum(local), 2);
    check(prod(x[Slice{1, 3}]), prod(local), 1);
    check(mean(x), mean(local), 0.5);
    check(any(x), any(local), 1);
    check(all(x), all(local), 0);
    if (is_complex(dtype)) {
      EXPECT_TRUE(throws<TypeError>("max", [&] { max(x); }));
      continue;
    }
    check(var(x), var(local), 0.25);
    check(min(x), local, 0);
    check(max(x), local, 1);
    check(argmax(x), argmax(local), 1);
  }
  const DNDarray halves = full({6}, 1.5, {.split = 0});
  EXPECT_EQ(sum(halves, {}, {.dtype = int8}).item<double>(),
            sum(gather(halves), {}, {.dtype = int8}).item<double>());
}

TEST_P(ArrayReduction, RanksMayHoldNothing) {
  const DNDarray padded = array({0, 0, 0, 0, 0, 0, 0, 0, 2, 4, 9}, {.split = 0});
  for (const DNDarray& x : {array({2, 4, 9}, {.split = 0}), padded[Slice{8}]}) {
    EXPECT_EQ(max(x).item<int>(), 9);
    EXPECT_EQ(max(-x).item<int>(), -2);
    EXPECT_EQ(mean(x).item<double>(), 5);
    EXPECT_EQ(var(x, {}, {.correction = 1}).item<double>(), 13);
    const DNDarray out = empty({3}, {.split = 0});
    out.copy_(exp(x));
    EXPECT_TRUE(holds(out, {{3}, {std::exp(2.0), std::exp(4.0), std::exp(9.0)}}, 1e-6));
  }
  // The value of an empty shard's identity must not win a position.
  EXPECT_EQ(argmax(full({9}, -INFINITY, {.split = 0})[Slice{7}]).item<int>(), 0);

  for_each_layout(counting({0, 3}), [](const DNDarray& x) {
    EXPECT_TRUE(holds(sum(x), {{}, {0}}));
    EXPECT_TRUE(holds(prod(x, 0), {{3}, {1, 1, 1}}));
    EXPECT_TRUE(holds(mean(x), {{}, {NAN}}));
    EXPECT_TRUE(holds(var(x), {{}, {NAN}}));
    EXPECT_TRUE(holds(max(x, 1), {{0}, {}}));
    EXPECT_TRUE(all(x));
    EXPECT_TRUE(throws<ValueError>("(0, 3)", [&] { min(x, 0); }));
    EXPECT_TRUE(throws<ValueError>("(0, 3)", [&] { argmax(x); }));
    EXPECT_TRUE(throws<IndexError>("sum", [&] { sum(x, 2); }));
  });
}

TEST_P(ArrayReduction, TheSplitMovesDownPastRemovedAxes) {
  const DNDarray x = ones({4, 5, 6}, {.split = 1});
  EXPECT_EQ(sum(x, 0).split(), 0);
  EXPECT_EQ(sum(x, 0, {.keepdims = true}).split(), 1);
  EXPECT_EQ(sum(x, 2).split(), 1);
  EXPECT_FALSE(sum(x, 1).split());
  EXPECT_TRUE(sum(x.transpose(0, 2), 1).larray().is_contiguous());
}

TEST_P(ArrayReduction, PositionsAreTheFirstInGlobalOrderAndNanWins) {
  EXPECT_EQ(argmax(array({{1, 2, 9}, {9, 0, 3}}, {.split = 1})).item<int>(), 2);
  for (const DType dtype : {float16, float32, float64}) {
    const auto check = [](const DNDarray& x) {
      EXPECT_EQ(argmax(x).item<int>(), 2);
      EXPECT_TRUE(holds(argmin(x, 1), {{3}, {2, 0, 1}}));
      EXPECT_TRUE(holds(max(x, 0), {{3}, {NAN, 8, NAN}}));
      EXPECT_TRUE(holds(min(x, 1), {{3}, {NAN, NAN, 0}}));
      EXPECT_TRUE(holds(mean(x), {{}, {NAN}}));
      EXPECT_TRUE(holds(stddev(x), {{}, {NAN}}));
    };
    for_each_layout({{3, 3}, {1, 8, NAN, NAN, 5, 6, 7, 0, 9}}, check, dtype);
  }
}

TEST_P(ArrayReduction, LosesNoPrecision) {
  EXPECT_NEAR(var(1e9 + array({4.0, 7.0, 13.0, 16.0}, {.split = 0})).item<double>(), 22.5, 1e-6);
  EXPECT_EQ(var(full({7}, 0.1, {.split = 0, .dtype = float64})).item<double>(), 0);
  EXPECT_EQ(mean(full({3000}, 100, {.split = 0, .dtype = float16})).item<double>(), 100);
  const Index odd = (Index{1} << 60) + 1;
  EXPECT_EQ(sum(full({3}, odd, {.split = 0})).item<Index>(), 3 * odd);
  EXPECT_EQ(argmax(array({odd - 1, odd, odd - 1}, {.split = 0})).item<int>(), 1);
}

TEST_P(ArrayReduction, ARequestedFloatIsRoundedOnceOnAnyCut) {
  const auto total_as = [](DType dtype, const Values& terms, double expected) {
    for_each_layout({{4}, terms}, [&](const DNDarray& x) {
      EXPECT_TRUE(holds(sum(x, {}, {.dtype = dtype}), {{}, {expected}})) << dtype;
    });
  };
  total_as(float16, {60000, 60000, -60000, -60000}, 0);
  total_as(float16, {2049, 2049, -2048, -2048}, 0);  // The terms are converted first.
  total_as(float32, {1e8, 1, -1e8, 1}, 2);
  const DNDarray factors = array({1024, 1024, 0, 1}, {.split = 0, .dtype = float16});
  EXPECT_EQ(prod(factors, {}, {.dtype = float16}).item<double>(), 0);
  EXPECT_EQ(sum(factors, {}, {.dtype = float32}).item<double>(), 2049);
  EXPECT_EQ(sum(factors, {}, {.dtype = complex64}).item<std::complex<double>>(), 2049.0);
}

TEST_P(ArrayReduction, ComparisonsAgreeOnAllRanks) {
  const Serial whole = counting({4, 3});
  Serial nudged = whole;
  nudged.values.back() += 1e-6;
  for_each_layout(whole, [&](const DNDarray& x) {
    EXPECT_TRUE(array_equal(x, spread(whole, 1, int8)));
    EXPECT_FALSE(array_equal(x, spread(nudged, 0)));
    EXPECT_FALSE(array_equal(x, x[{newaxis}]));
    EXPECT_TRUE(allclose(x, spread(nudged, 0)));
    EXPECT_FALSE(allclose(x, spread(nudged, 0), {.rtol = 0}));
    EXPECT_FALSE(allclose(x / x, x / x));
    EXPECT_TRUE(allclose(x / x, x / x, {.equal_nan = true}));
  });
}

}  // namespace
}  // namespace hearth::test
