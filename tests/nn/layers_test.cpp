#include <cmath>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/random.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/convolution.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/nn/losses.hpp>
#include <hearth/nn/pooling.hpp>

#include "support/gradients.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;

HEARTH_DEVICE_SUITE(LocalLayers);

Inputs random_inputs(const std::vector<Shape>& shapes) {
  Inputs inputs;
  for (const Shape& shape : shapes) inputs.push_back(random_tensor(shape, inputs.size(), float64));
  return inputs;
}

TEST_P(LocalLayers, GradientsMatchFiniteDifferences) {
  const auto network = [](const Inputs& in) {
    const Tensor features = F::conv2d(
        in[0], in[1], in[2], {.stride = {1, 2}, .padding = 1, .dilation = {2, 1}, .groups = 2});
    const Tensor logits =
        F::linear(F::max_pool2d(relu(features), 2, {.stride = 1}).flatten(1), in[3], in[4]);
    return F::cross_entropy(logits, Tensor::from_vector<int>({2, 0})) +
           F::mse_loss(logits, logits * logits);
  };
  EXPECT_TRUE(matches_finite_differences(
      network, random_inputs({{2, 2, 5, 5}, {4, 1, 3, 3}, {4}, {3, 16}, {3}})));
  const auto dropped = [](const Inputs& in) {
    random::seed(1);
    return F::dropout(in[0], 0.3);
  };
  EXPECT_TRUE(matches_finite_differences(dropped, random_inputs({{20}})));
}

TEST_P(LocalLayers, AnEmptyBatchHasZeroLossAndZeroGradients) {
  nn::Conv2d conv(1, 2, 3);
  nn::Linear head(8, 3);
  const Tensor logits = head(F::max_pool2d(conv(Tensor::empty({0, 1, 6, 6})), 2).flatten(1));
  const Tensor loss =
      F::cross_entropy(logits, Tensor::arange(0)) + F::mse_loss(logits, logits.detach());
  loss.backward();
  EXPECT_EQ(loss.item<double>(), 0);
  for (const Tensor& x : {conv.weight, conv.bias, head.weight, head.bias})
    EXPECT_FALSE(any(x.grad()));
}

TEST_P(LocalLayers, SixteenBitLayersRoundTheFloat32Result) {
  const Tensor x = random_tensor({2, 3, 5, 5}, 1, bfloat16);
  const Tensor weight = random_tensor({4, 3, 2, 2}, 2, bfloat16).requires_grad_();
  const Tensor y = F::conv2d(x, weight);
  EXPECT_TRUE(near(y, F::conv2d(x.astype(float32), weight.astype(float32)).astype(bfloat16)));
  sum(y).backward();
  EXPECT_EQ(weight.grad().dtype(), bfloat16);
}

TEST_P(LocalLayers, DropoutKeepsTheMeanAndRestsInEvaluation) {
  nn::Dropout dropout(0.25);
  const Tensor x = Tensor::ones({40000});
  const Tensor y = dropout(x);
  EXPECT_NEAR(mean(y == 0).item<double>(), 0.25, 0.01);
  EXPECT_FLOAT_EQ(max(y).item<float>(), 4.0F / 3);
  EXPECT_FALSE(array_equal(y, dropout(x)));
  EXPECT_FALSE(any(F::dropout(x, 1)));
  EXPECT_TRUE(dropout.eval()(x).is(x));
}

TEST_P(LocalLayers, WeightsStartUniformWithinPyTorchsBound) {
  const NoGrad no_grad;
  const nn::Conv2d conv(8, 300, 5, {.groups = 2});
  EXPECT_EQ(conv.weight.shape(), (Shape{300, 4, 5, 5}));
  EXPECT_LE(max(abs(conv.weight)).item<float>(), 0.1F);
  EXPECT_NEAR(stddev(conv.weight).item<double>(), 0.1 / std::sqrt(3), 1e-3);
  EXPECT_NEAR(max(abs(conv.bias)).item<double>(), 0.098, 0.002);
}

TEST_P(LocalLayers, BadInputIsNamed) {
  const Tensor images = Tensor::zeros({2, 3, 4, 4});
  EXPECT_TRUE(throws<ValueError>("does not fit a weight of shape (2, 5)",
                                 [&] { nn::Linear(5, 2)(images); }));
  EXPECT_TRUE(throws<ValueError>("have 3 channels", [&] { nn::Conv2d(1, 2, 3)(images); }));
  EXPECT_TRUE(throws<ValueError>("5x5 does not fit", [&] { nn::Conv2d(3, 2, 5)(images); }));
  EXPECT_TRUE(throws<ValueError>("2 group(s)", [] { nn::Conv2d(3, 2, 1, {.groups = 2}); }));
  EXPECT_TRUE(throws<ValueError>("stride", [] { nn::Conv2d(3, 2, 1, {.stride = 0}); }));
  EXPECT_TRUE(
      throws<TypeError>("the input is uint8", [&] { nn::Conv2d(3, 2, 1)(images.astype(uint8)); }));
  EXPECT_TRUE(throws<ValueError>("padding", [&] { F::max_pool2d(images, 2, {.padding = 2}); }));
  EXPECT_TRUE(throws<ValueError>("from 0 to 1", [] { nn::Dropout(1.5); }));
  EXPECT_TRUE(throws<ValueError>("reshape one", [] {
    F::mse_loss(Tensor::ones({2, 1}), Tensor::ones({2}));
  }));
  const Tensor logits = Tensor::zeros({2, 10});
  EXPECT_TRUE(throws<ValueError>("labels of shape (3,)",
                                 [&] { F::cross_entropy(logits, Tensor::arange(3)); }));
  EXPECT_TRUE(throws<IndexError>("label 10",
                                 [&] { F::cross_entropy(logits, Tensor::arange(2) + 9).item(); }));
}

}  // namespace
}  // namespace hearth::test
