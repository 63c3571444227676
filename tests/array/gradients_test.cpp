// Gradients through arrays on every layout, beside those of one rank alone, which in turn are
// compared with finite differences.

#include "support/gradients.hpp"

#include <hearth/core/activation_checkpoint.hpp>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/halo.hpp>
#include <hearth/core/histograms.hpp>
#include <hearth/core/manipulation.hpp>
#include <hearth/core/products.hpp>
#include <hearth/core/quantiles.hpp>
#include <hearth/core/scans.hpp>
#include <hearth/core/selection.hpp>
#include <hearth/core/shards.hpp>
#include <hearth/core/signal.hpp>
#include <hearth/core/sorting.hpp>
#include <hearth/core/statistics.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayGradients);

using Expression = DNDarray (*)(const DNDarray& a, const DNDarray& b);

Tensor as_tensor(const Serial& x) { return Tensor::from_vector(x.values, x.shape); }

DNDarray alone(const Tensor& x) { return {x, Partition(x.shape()), Communicator::self()}; }

/// With one operand, `b` is `a`.
void expect_serial_gradients(Expression expression, const std::vector<Serial>& operands) {
  const auto serial = [&](const Inputs& in) {
    return expression(alone(in[0]), alone(in.back())).local();
  };
  Inputs leaves;
  for (const Serial& x : operands) leaves.push_back(as_tensor(x));
  if (ranks() == 1) {
    EXPECT_TRUE(matches_finite_differences(serial, leaves));
  }
  for (const Tensor& x : leaves) x.requires_grad_();
  const Tensor result = serial(leaves);
  const Serial weights = noise(result.shape(), 7);
  result.backward(as_tensor(weights));

  const auto check = [&](const DNDarray& a, const DNDarray& b) {
    a.zero_grad();
    expression(a.requires_grad_(), b.requires_grad_()).backward(spread(weights, {}));
    EXPECT_TRUE(holds(a.grad(), {a.shape(), leaves[0].grad().tolist<double>()}, 1e-11));
    EXPECT_TRUE(holds(b.grad(), {b.shape(), leaves.back().grad().tolist<double>()}, 1e-11));
  };
  for_each_layout(operands[0], [&](const DNDarray& a) {
    if (operands.size() == 1) return check(a, a);
    for_each_layout(operands[1], [&](const DNDarray& b) { check(a, b); });
  });
}

#define EXPECT_SERIAL(...)                                                                 \
  {                                                                                        \
    SCOPED_TRACE(#__VA_ARGS__);                                                            \
    expect_serial_gradients(                                                               \
        [](const DNDarray& a, [[maybe_unused]] const DNDarray& b) { return __VA_ARGS__; }, \
        operands);                                                                         \
  }

/// Positions on the ranks of `like`.
DNDarray places(const DNDarray& like, const std::vector<Index>& list, Split split = {}) {
  return array(list, {.split = split, .comm = like.comm()});
}

TEST_P(ArrayGradients, ElementwiseWithBroadcasting) {
  for (const Shape& other : {Shape{5, 3}, Shape{3}, Shape{5, 1}, Shape{}}) {
    const std::vector operands{noise({5, 3}, 1), noise(other, 2)};
    EXPECT_SERIAL(fuse([](Expr x, Expr y) { return x * y + sin(y); }, a, b) + b);
  }
  const std::vector operands{noise({1, 4}, 1), noise({4, 1}, 2)};
  EXPECT_SERIAL(a.copy() * b);
  EXPECT_SERIAL((broadcast_to(a, {4, 4}).copy() *= b).copy());
}

TEST_P(ArrayGradients, Reductions) {
  const std::vector operands{noise({5, 3}, 1)};
  EXPECT_SERIAL(sum(a) * mean(a, 0) + sum(a, 1, {.keepdims = true}));
  EXPECT_SERIAL((a - mean(a)) / stddev(a, 0) * var(a, {}, {.correction = 1}));
  EXPECT_SERIAL(max(a, 0) * min(a) + prod(a, 0));
  EXPECT_SERIAL(skew(a, 0) + nanvar(a, 0) + average(a, a * a, 0));
  EXPECT_SERIAL(cumulative_sum(a, 0, {.include_initial = true}));
  EXPECT_SERIAL(cumulative_prod(a, 0, {.include_initial = true}));
}

TEST_P(ArrayGradients, ProductsWithZeros) {
  const std::vector<Serial> operands{{{4, 3}, {2, 0, 3, 0, 4, 5, 6, 0, 7, 8, 9, 0}}};
  EXPECT_SERIAL(prod(a, 0));
  EXPECT_SERIAL(cumulative_prod(a, 0));
}

TEST_P(ArrayGradients, TiesShareAndConstantsGiveZero) {
  for_each_layout({{4}, {3, 1, 3, 3}}, [](const DNDarray& x) {
    x.requires_grad_();
    (3 * max(x) + 6 * median(x) + stddev(x * 0)).backward();
    EXPECT_TRUE(holds(x.grad(), {{4}, {3, 0, 3, 3}}, 1e-14));
  });
}

TEST_P(ArrayGradients, SlicesAndLayouts) {
  const std::vector operands{noise({6, 4}, 1)};
  EXPECT_SERIAL(a[Slice{1}] * a[Slice{.stop = -1}]);
  EXPECT_SERIAL(a[{Slice{.step = -2}, Slice{.step = -1}}] * a[2] * a[{-1, 1}]);
  EXPECT_SERIAL(a.resplit(1) * a.resplit() * a.resplit(0).transpose(0, 1).balance()[0][0]);
  EXPECT_SERIAL(collect(a, a.comm().size() - 1));
  EXPECT_SERIAL(a.reshape({3, 8}) * a.transpose(0, 1).reshape({3, 8}, 1));
  EXPECT_SERIAL(flatten(a) * a[{Slice{0, 1}, Slice{0, 1}}].reshape({}));
  EXPECT_SERIAL(sum(a[Slice{2, 2}]) + a);
  EXPECT_SERIAL(asarray(gather(a), {.split = 1, .comm = a.comm()}));
}

TEST_P(ArrayGradients, MasksAndIndexArrays) {
  const std::vector operands{noise({5, 3}, 1)};
  EXPECT_SERIAL(a[a > 0]);
  EXPECT_SERIAL(a[(sum(a, 1) > 0).resplit(0)]);
  EXPECT_SERIAL(take(a, {4, 0, 4, 4, -1, 2, 4}));
  EXPECT_SERIAL(a[{places(a, {1, 1, 3, 1}, 0), places(a, {2, 2, 0, 2})}]);
  EXPECT_SERIAL(a[places(a, {3}).reshape({})]);
  EXPECT_SERIAL(take_along_axis(a, places(a, {0, 0, 2, 1}).reshape({1, 4}), 1));
}

TEST_P(ArrayGradients, JoiningAndRepeating) {
  std::vector operands{noise({4, 3}, 1)};
  EXPECT_SERIAL(roll(a, 5) * roll(a, {1, -1}, {0, 1}));
  EXPECT_SERIAL(tile(a, {5, 2}));
  EXPECT_SERIAL(repeat(repeat(a, {1, 0, 3, 2}, 0), 2, 1));
  EXPECT_SERIAL(pad(a, 1) * pad(a, 1, {PadMode::edge}) * pad(a, 1, {PadMode::wrap}));
  EXPECT_SERIAL(pad(a, {{5, 1}, {1, 2}}, {PadMode::reflect}));
  EXPECT_SERIAL(unfold(unfold(a, 0, 3), 1, 1, 2));
  EXPECT_SERIAL(diag(diagonal(a, {.offset = -1}), 1) * sum(diff(triu(a), {.axis = 0})));
  operands.push_back(noise({2, 3}, 2));
  EXPECT_SERIAL(concat({a, b, a}));
  EXPECT_SERIAL(stack({a[Slice{1, 3}], b}, 1));
}

TEST_P(ArrayGradients, Matmul) {
  const std::vector<std::pair<Shape, Shape>> cases{
      {{5, 3}, {3, 4}}, {{2, 9}, {9, 2}},    {{4, 3}, {3}},       {{3}, {3, 4}},
      {{3}, {3}},       {{2, 3, 4}, {4, 2}}, {{3, 4}, {2, 4, 2}}, {{2, 1, 2, 3}, {2, 3, 2}}};
  for (const auto& [left, right] : cases) {
    const std::vector operands{noise(left, 1), noise(right, 2)};
    EXPECT_SERIAL(matmul(a, b));
  }
}

TEST_P(ArrayGradients, OtherProducts) {
  std::vector operands{noise({3, 5}, 1)};
  EXPECT_SERIAL(cov(a) * outer(vecdot(a, a), a[{Slice{}, 0}]) + tensordot(a, a));
  operands = {noise({2, 7}, 1), noise({3}, 2)};
  EXPECT_SERIAL(convolve(a, b));
  operands = {noise({4, 2}, 1), noise({2, 5}, 2)};
  EXPECT_SERIAL(convolve2d(a, b, {ConvolveMode::same}));
  operands = {noise({5}, 1), noise({2}, 2)};
  EXPECT_SERIAL(convolve(b, a, {ConvolveMode::valid}));
}

TEST_P(ArrayGradients, OrderStatistics) {
  const std::vector operands{noise({6, 3}, 1)};
  EXPECT_SERIAL(sort(a, {.axis = 0, .descending = true}));
  EXPECT_SERIAL(topk(a, 2, {.axis = 0}).values);
  EXPECT_SERIAL(quantile(a, {0.3, 1.0}, 0) * median(a));
}

/// A stencil that reaches `width` entries to either side, written on shards.
DNDarray stencil(const DNDarray& u, const DNDarray& factor, Index width) {
  const Tensor& own = u.local();
  const int axis = u.split().value_or(0);
  const Tensor wide = halo(u, width, {.periodic = true}).around(own);
  const Index length = own.shape(axis);
  const Tensor scale = u.split() ? beside_shards(factor) : gather(factor);
  return {wide.narrow(axis, 0, length) * scale * sin(wide.narrow(axis, 2 * width, length)) + own,
          u.partition(), u.comm()};
}

TEST_P(ArrayGradients, Halos) {
  const std::vector operands{noise({5}, 1), noise({1}, 2)};
  EXPECT_SERIAL(stencil(stencil(a, b, 1), b, 4));
  EXPECT_SERIAL(checkpoint(
      [](const DNDarray& u, const DNDarray& k) { return stencil(stencil(u, k, 2), k, 1) / var(u); },
      a, b));
}

TEST_P(ArrayGradients, AHaloMayBeUsedOnOneSideOnly) {
  for_each_layout(counting({6}), [](const DNDarray& x) {
    if (!x.split()) return;
    sum(ihalo(x.requires_grad_(), 2).wait().before()).backward();
    Serial uses{{6}, Values(6)};
    for (int other = 0; other < ranks(); ++other) {
      const Index end = x.partition().offset(other);
      for (Index i = std::max<Index>(end - 2, 0); i < end; ++i) ++uses.values[i];
    }
    EXPECT_TRUE(holds(x.grad(), uses));
  });
}

TEST_P(ArrayGradients, AKernelMayPassOverAnEmptyShard) {
  const std::vector operands{noise({2, 3}, 1), noise({3}, 2)};
  EXPECT_SERIAL(map_blocks(
      [](const Tensor& x, const Tensor& y) { return x.size() == 0 ? x.detach() : x * exp(y); },
      a * sum(b), b));
}

TEST_P(ArrayGradients, NarrowFloatsAndSubgroups) {
  const Communicator half = Communicator::world().split(rank() % 2);
  const DNDarray x = arange(4.0, {.split = 0, .dtype = bfloat16, .comm = half}).requires_grad_();
  const DNDarray w = full({}, 2.0, {.comm = half}).requires_grad_();
  for (int pass = 0; pass <= rank() % 2; ++pass) mean(x * w).backward();
  EXPECT_TRUE(near(gather(x.grad()), Values(4, 0.5 * (1 + rank() % 2))));
  EXPECT_EQ(x.grad().dtype(), bfloat16);
  EXPECT_EQ(w.grad().item<double>(), 1.5 * (1 + rank() % 2));
}

TEST_P(ArrayGradients, WhatHasNoDerivativeIsAnErrorOnAllRanks) {
  const DNDarray x = arange(5.0, {.split = 0}).requires_grad_();
  const auto refused = [](const char* op, const DNDarray& y) {
    return throws<ValueError>(op, [&] { sum(y).backward(); });
  };
  EXPECT_TRUE(refused("unique_values", unique_values(x)));
  EXPECT_TRUE(refused("histogram", histogram(x, 2, {.density = true}).counts));
  EXPECT_TRUE(refused("bincount", bincount(arange(5), {.weights = x})));
  const Tensor w = Tensor::ones({}).requires_grad_();
  EXPECT_TRUE(refused("beside_shards", map_blocks([&](const Tensor& a) { return a * w; }, x)));
  EXPECT_TRUE(throws<TypeError>("complex", [&] { stack({x, ones({5}, {.dtype = complex64})}); }));
  EXPECT_TRUE(throws<ValueError>("cannot follow", [&] { (x * 2)[0] = 1; }));
  EXPECT_TRUE(throws<ValueError>("not one element", [&] { (x * 2).backward(); }));
  EXPECT_TRUE(throws<ValueError>("does not fit", [&] { (x * 2).backward(ones({4})); }));
  EXPECT_FALSE(x.grad().local().defined() || sum(x.detach()).requires_grad());
  const auto scope = no_grad();
  EXPECT_FALSE(sum(x).requires_grad());
}

TEST_P(ArrayGradients, RanksWithDifferentGraphsAreAnError) {
  if (ranks() == 1) GTEST_SKIP() << "it takes two ranks";
  const DNDarray x = ones({9}, {.split = 0}).requires_grad_();
  const Halo halos[] = {halo(x, 1), halo(x, 1)};
  EXPECT_TRUE(throws<CommError>("must depend on the same operations",
                                [&] { sum(halos[rank() % 2].around(x.local())).backward(); }));
}

#undef EXPECT_SERIAL

}  // namespace
}  // namespace hearth::test
