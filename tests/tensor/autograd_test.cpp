#include <hearth/core/activation_checkpoint.hpp>
#include <hearth/core/custom_function.hpp>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/math_functions.hpp>
#include <hearth/core/scans.hpp>
#include <hearth/core/sorting.hpp>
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

TEST_P(LocalAutograd, ProductsScansAndSelections) {
  Inputs inputs{random_tensor({3, 4, 2}, 1, float64)};
  EXPECT_GRADIENT(sort(a, {.axis = 1}) * topk(a, 1, {.axis = 0, .largest = false}).values);
  EXPECT_GRADIENT(take(a, Tensor::from_vector(std::vector{3, 0, -1, 3, 0, 3, 3, 1}), 1));
  EXPECT_GRADIENT(take(a, Tensor::arange(0), 2));
  // The second time, lines have no zero, one and two.
  for (int round = 0; round < 2; ++round) {
    EXPECT_GRADIENT(prod(a, 1) + prod(a));
    EXPECT_GRADIENT(cumulative_prod(a, 1, {.include_initial = true}));
    EXPECT_GRADIENT(cumulative_sum(a, 1) *
                    cumulative_sum(a, 2, {.include_initial = true})[0][0][1]);
    inputs[0][{Slice{1}, 1}] = 0;
    inputs[0][{2, 3}] = 0;
  }
}

/// Gives `a * b`, `exp(a)` and the positions of `a`.
const Function product_and_exp{"product_and_exp",
                               [](FunctionContext& context, const Inputs& in) {
                                 const Tensor grown = exp(in[0]);
                                 context.save_for_backward({in[0], in[1], grown});
                                 return Inputs{in[0] * in[1], grown, Tensor::arange(in[0].size())};
                               },
                               [](const FunctionContext& context, const Inputs& dy) {
                                 const Inputs saved = context.saved_tensors();
                                 return Inputs{
                                     dy[0] * saved[1] + dy[1] * saved[2],
                                     context.needs_input_grad(1) ? dy[0] * saved[0] : Tensor()};
                               }};

Tensor both_outputs(const Tensor& a, const Tensor& b) {
  const Inputs outputs = product_and_exp.apply({a, b});
  return outputs[0] * outputs[1] + outputs[2];
}

TEST_P(LocalAutograd, AFunctionHasItsOwnBackward) {
  const Inputs inputs{random_tensor({3}, 1, float64), random_tensor({3}, 2, float64)};
  EXPECT_GRADIENT(both_outputs(a, b));
  EXPECT_GRADIENT(product_and_exp.apply({a, b})[1]);

  const Function reverse{
      .forward = [](FunctionContext&, const Inputs& in) { return in; },
      .backward = [](const FunctionContext&, const Inputs& dy) { return Inputs{-dy[0]}; }};
  const Tensor x = Tensor::ones({2}).requires_grad_();
  sum(3 * reverse(x) + x).backward();
  EXPECT_TRUE(near(x.grad(), Values{-2, -2}));
}

TEST_P(LocalAutograd, AFunctionsMistakesAreNamed) {
  const Tensor x = Tensor::ones({2}).requires_grad_();
  Function broken{"broken", [](FunctionContext&, const Inputs& in) { return in; }};
  const auto pass = [&] { sum(broken(x)).backward(); };
  EXPECT_TRUE(throws<ValueError>("broken: it has no backward", pass));
  broken.backward = [](const FunctionContext&, const Inputs&) { return Inputs(); };
  EXPECT_TRUE(throws<ValueError>("broken: backward returned 0 gradients for 1", pass));
  broken.backward = [](const FunctionContext&, const Inputs& dy) { return Inputs{dy[0][0]}; };
  EXPECT_TRUE(throws<ValueError>("returned shape ()", pass));
  EXPECT_TRUE(throws<TypeError>("3 outputs", [&] { product_and_exp(x, x); }));

  const Tensor data = Tensor::ones({2});
  const Tensor loss = sum(both_outputs(x, data));
  data += 1;
  EXPECT_TRUE(throws<ValueError>("product_and_exp needs was changed", [&] { loss.backward(); }));
}

Tensor nested_checkpoints(const Tensor& a, const Tensor& b) {
  const auto outer = [b](const Inputs& in) {
    const Tensor hidden = checkpoint(both_outputs, tanh(in[0]), b);
    return Inputs{sin(hidden), in[0], hidden > 0, hidden * b};
  };
  const Inputs outputs = checkpoint(outer, Inputs{a});
  return outputs[0] * outputs[1] * outputs[2];
}

TEST_P(LocalAutograd, CheckpointsNestAndCapture) {
  const Inputs inputs{random_tensor({4}, 1, float64), random_tensor({4}, 2, float64)};
  EXPECT_GRADIENT(nested_checkpoints(a, b));
}

TEST_P(LocalAutograd, ACheckpointKeepsOnlyItsInputs) {
  std::vector<bool> calls;
  std::weak_ptr<float> memory;
  const auto scale = [&](const Tensor& x) {
    calls.push_back(is_recomputing());
    const auto factor = std::make_shared<float>(3);
    memory = factor;
    return x * Tensor::from_memory(factor.get(), {}, float32, cpu, {}, factor);
  };
  const Tensor x = Tensor::ones({}, {.device = cpu}).requires_grad_();
  const Tensor y = checkpoint(scale, x);
  EXPECT_TRUE(memory.expired());
  y.backward({}, true);
  EXPECT_FALSE(memory.expired());
  y.backward();
  EXPECT_TRUE(memory.expired());
  EXPECT_EQ(x.grad().item<int>(), 6);
  EXPECT_EQ(calls, (std::vector{false, true}));
}

TEST_P(LocalAutograd, ACheckpointMustRepeatItself) {
  const Tensor x = Tensor::ones({2}).requires_grad_();
  const auto fickle = [](const Tensor& a) { return is_recomputing() ? a + 1 : exp(a); };
  EXPECT_TRUE(throws<ValueError>("do the same", [&] { sum(checkpoint(fickle, x)).backward(); }));
  const Tensor shift = Tensor::ones({2});
  const Tensor loss = sum(checkpoint([&](const Tensor& a) { return exp(a + shift); }, x));
  shift += 1;
  EXPECT_TRUE(throws<ValueError>("changed in place", [&] { loss.backward(); }));
}

TEST_P(LocalAutograd, ACheckpointWatchesWhatUntrackedWorkReads) {
  const Tensor x = Tensor::ones({2}).requires_grad_();
  const Tensor time = Tensor::zeros({});
  const Tensor loss = sum(checkpoint([&](const Tensor& a) { return a * cos(time); }, x));
  time += 1;
  EXPECT_TRUE(throws<ValueError>("changed in place", [&] { loss.backward(); }));
}

TEST_P(LocalAutograd, AValueOnABoundOfClipKeepsItsGradient) {
  const Tensor x = Tensor::from_vector(Values{-1, 0, 0.5, 1, 2}).requires_grad_();
  sum(clip(x, 0, 1)).backward();
  EXPECT_TRUE(near(x.grad(), Values{0, 1, 1, 1, 0}));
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
  EXPECT_THROW(Tensor::arange(2).requires_grad_(), TypeError);
  EXPECT_TRUE(throws<TypeError>("complex", [&] { Tensor::empty({2}, {complex64}).copy_(x); }));
  EXPECT_TRUE(throws<TypeError>("complex", [&] { prod(x, {}, {.dtype = complex64}); }));
  const NoGrad no_grad;
  EXPECT_TRUE(throws<ValueError>("does not depend", [&] { sum(x).backward(); }));
}

TEST(LocalGraph, AMillionNodesNeedNoDeepStack) {
  const Tensor x = Tensor::zeros({}).requires_grad_();
  const auto chain = [&] {
    Tensor y = x;
    for (int i = 0; i < 1000000; ++i) y = y.reshape({});
    return y;
  };
  chain();
  chain().backward();
  EXPECT_EQ(x.grad().item<int>(), 1);
}

TEST(LocalGraph, NodesThatRulesHoldNeedNoDeepStack) {
  const Tensor x = Tensor::zeros({}).requires_grad_();
  Tensor y = x;
  for (int i = 0; i < 100000; ++i) y = checkpoint([y](const Tensor& a) { return y + a; }, x);
  EXPECT_FALSE(y.is_leaf());
  y = Tensor();
}

#undef EXPECT_GRADIENT

}  // namespace
}  // namespace hearth::test
