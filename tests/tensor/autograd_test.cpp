#include <hearth/core/grad_mode.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "support/gradients.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalAutograd);

#define EXPECT_GRADIENT(expression)                   \
  EXPECT_TRUE(matches_finite_differences(             \
      [](const Inputs& in) {                          \
        const Tensor& a = in[0];                      \
        [[maybe_unused]] const Tensor& b = in.back(); \
        return expression;                            \
      },                                              \
      inputs))                                        \
      << #expression

TEST_P(LocalAutograd, UnaryFunctions) {
  const Inputs inputs{random_tensor({7}, 1, float64)};
  EXPECT_GRADIENT(abs(a) + sign(a) - floor(a));
  EXPECT_GRADIENT(-square(a) + relu(a));
  EXPECT_GRADIENT(sqrt(a + 2) + rsqrt(a + 3) + log(a + 2));
  EXPECT_GRADIENT(exp(a) * sin(a) * cos(a));
  EXPECT_GRADIENT(tanh(sigmoid(a) * 3));
  EXPECT_GRADIENT(ceil(a));
}

TEST_P(LocalAutograd, BinaryFunctionsWithBroadcasting) {
  const Inputs inputs{random_tensor({2, 1, 3}, 1, float64), random_tensor({2, 1}, 2, float64)};
  EXPECT_GRADIENT(a + b);
  EXPECT_GRADIENT((a - b) * a / (b + 2));
  EXPECT_GRADIENT(pow(a + 2, b) + pow(a, 3));
  EXPECT_GRADIENT(maximum(a, b) + 2 * minimum(a, b));
  EXPECT_GRADIENT(a * 5 % (b + 2));
  EXPECT_GRADIENT(where(a > 0, a, b));
  EXPECT_GRADIENT(fuse([](auto x, auto y) { return where(x > y, exp(x * y), x) * y + x; }, a, b));
}

TEST_P(LocalAutograd, ViewsReductionsAndProducts) {
  const Inputs inputs{random_tensor({2, 3, 4}, 1, float64), random_tensor({4, 3}, 2, float64)};
  EXPECT_GRADIENT(matmul(a, b));
  EXPECT_GRADIENT(matmul(b, a));
  EXPECT_GRADIENT(matmul(a, b[{Slice{}, 0}]));
  EXPECT_GRADIENT(a.permute({2, 0, 1}).reshape({4, 6}).narrow(1, 2, 3) * b);
  EXPECT_GRADIENT((a[{1, Slice{.step = -1}}] * b.transpose(0, 1).contiguous()));
  EXPECT_GRADIENT(sum(a, {0, 2}) * mean(b, 0) + max(a) - min(b, 0));
  EXPECT_GRADIENT(var(a, {0, 1}) * stddev(b, 1, {.correction = 1}));
  EXPECT_GRADIENT(concat({a.flatten(), stack({b, b}, 1).flatten()}).to(cpu).to(get_device()));
}

TEST_P(LocalAutograd, TheDeviationOfConstantValuesHasGradientZero) {
  const Tensor x = Tensor::from_vector(Values{1, 1, 1, 3}, Shape{2, 2}).requires_grad_();
  sum(stddev(x, 1)).backward();
  EXPECT_TRUE(near(x.grad().flatten(), Values{0, 0, -0.5, 0.5}));
}

TEST_P(LocalAutograd, GradientsAccumulateWithoutSharingMemory) {
  const Tensor a = Tensor::ones({2}).requires_grad_();
  const Tensor b = Tensor::ones({2}, {.dtype = bfloat16}).requires_grad_();
  const Tensor c = Tensor::ones({2}).requires_grad_();
  const Tensor seed = Tensor::full({2}, 3.0);
  (a + c + b).backward(seed);
  (a + a).backward(seed);
  EXPECT_TRUE(near(a.grad(), Values{9, 9}));
  EXPECT_TRUE(near(c.grad(), Values{3, 3}));
  EXPECT_TRUE(near(seed, Values{3, 3}));
  EXPECT_EQ(b.grad().dtype(), bfloat16);
}

TEST_P(LocalAutograd, HooksRunOnceWithTheWholeGradient) {
  const Tensor x = Tensor::full({}, 3.0).requires_grad_();
  Values seen;
  HookHandle hook = x.register_post_accumulate_grad_hook(
      [&](const Tensor& leaf) { seen.push_back(leaf.grad().item<double>()); });
  (x * x + x).backward();
  hook.remove();
  x.backward();
  EXPECT_EQ(seen, Values{7});
  EXPECT_EQ(x.grad().item<double>(), 8);
}

TEST_P(LocalAutograd, WritesInPlaceAreFollowedOrRefused) {
  const Tensor x = Tensor::full({2}, 3.0).requires_grad_();
  const Tensor total = Tensor::zeros({2});
  total += x;
  total *= x;
  sum(total).backward();
  EXPECT_TRUE(near(x.grad(), Values{6, 6}));
  EXPECT_TRUE(throws<ValueError>("leaf", [&] { x += 1; }));
  EXPECT_TRUE(throws<ValueError>("cannot follow", [&] { total[0] = 1; }));

  const Tensor data = Tensor::ones({2});
  const Tensor loss = sum(x * data);
  data += 1;
  EXPECT_TRUE(throws<ValueError>("changed in place", [&] { loss.backward(); }));
}

TEST_P(LocalAutograd, MisuseIsNamed) {
  const Tensor x = Tensor::ones({2}).requires_grad_();
  const Tensor loss = sum(x * x);
  loss.backward({}, true);
  loss.backward();
  EXPECT_TRUE(near(x.grad(), Values{4, 4}));
  EXPECT_TRUE(throws<ValueError>("freed the graph", [&] { loss.backward(); }));
  EXPECT_TRUE(throws<ValueError>("not one element", [&] { (x * 2).backward(); }));
  EXPECT_TRUE(throws<ValueError>("through prod", [&] { prod(x).backward(); }));
  EXPECT_THROW(Tensor::arange(2).requires_grad_(), TypeError);
  EXPECT_TRUE(throws<TypeError>("complex", [&] { Tensor::empty({2}, {complex64}).copy_(x); }));
  EXPECT_TRUE(throws<TypeError>("complex", [&] { prod(x, {}, {.dtype = complex64}); }));
  const NoGrad no_grad;
  EXPECT_TRUE(throws<ValueError>("does not depend", [&] { sum(x).backward(); }));
}

TEST(LocalGraph, ALongChainNeedsNoDeepStack) {
  const Tensor x = Tensor::zeros({}).requires_grad_();
  Tensor y = x;
  for (int i = 0; i < 100000; ++i) y = y + x;
  y.backward();
  EXPECT_EQ(x.grad().item<int>(), 100001);
}

}  // namespace
}  // namespace hearth::test
