// What recorded values do not show: extremes, layouts, distributions and refusals.

#include <cmath>
#include <hearth/core/autocast.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/embedding.hpp>
#include <hearth/nn/init.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/nn/losses.hpp>
#include <hearth/nn/normalization.hpp>
#include <hearth/nn/padding.hpp>
#include <hearth/nn/pooling.hpp>
#include <hearth/nn/resampling.hpp>
#include <numbers>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;
namespace init = nn::init;

HEARTH_DEVICE_SUITE(LocalLayerEdges);

Tensor floats(const Values& values, DType dtype = float32) {
  return Tensor::from_vector(values, std::nullopt, {.dtype = dtype});
}

double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

TEST_P(LocalLayerEdges, GeluKeepsItsDigitsInTheTail) {
  const Tensor x = (Tensor::arange(640, {float64}) - 320.5) / 32;
  Values exact;
  for (const double value : x.tolist<double>()) exact.push_back(value * normal_below(value));
  const Values ones(exact.size(), 1);
  EXPECT_TRUE(near(F::gelu(x) / floats(exact, float64), ones, 2e-14));
  EXPECT_TRUE(near(F::gelu(x.astype(float32)) / floats(exact, float64), ones, 1e-6));
}

TEST_P(LocalLayerEdges, ExtremeInputsGiveFiniteValuesAndSlopes) {
  const auto check = [](nn::Module&& module, const Values& values, const Values& slopes) {
    const Tensor x = floats({-1e4, 1e4}).requires_grad_();
    const Tensor y = module(x);
    sum(y).backward();
    EXPECT_TRUE(near(y, values, 1e-6)) << module;
    EXPECT_TRUE(near(x.grad(), slopes, 1e-6)) << module;
  };
  check(nn::GELU(), {0, 1e4}, {0, 1});
  check(nn::GELU(nn::Approximate::tanh), {0, 1e4}, {0, 1});
  check(nn::SiLU(), {0, 1e4}, {0, 1});
  check(nn::Mish(), {0, 1e4}, {0, 1});
  check(nn::Softplus(), {0, 1e4}, {0, 1});
  check(nn::ELU(), {-1, 1e4}, {0, 1});
  check(nn::Softmax(0), {0, 1}, {0, 0});
  check(nn::LogSoftmax(0), {-2e4, 0}, {1, -1});
  check(nn::Identity(), {-1e4, 1e4}, {1, 1});
  EXPECT_TRUE(near(F::softmax(floats({-INFINITY, 3, 3}), 0), Values{0, 0.5, 0.5}));
}

TEST_P(LocalLayerEdges, LossesAtTheEndsOfTheirRange) {
  constexpr auto each = nn::Reduction::none;
  const Tensor logits = floats({-1e4, 0, 1e4}).requires_grad_();
  const Tensor loss =
      F::binary_cross_entropy_with_logits(logits, floats({1, 1, 1}), {.reduction = each});
  sum(loss).backward();
  EXPECT_TRUE(near(loss, {1e4, std::numbers::ln2, 0}, 1e-6));
  EXPECT_TRUE(near(logits.grad(), {-1, -0.5, 0}, 1e-6));

  const Tensor p = floats({0, 1, 0}).requires_grad_();
  const Tensor certain = F::binary_cross_entropy(p, floats({0, 1, 1}), {.reduction = each});
  sum(certain).backward();
  EXPECT_TRUE(near(certain, Values{0, 0, 100}));
  EXPECT_TRUE(near(p.grad(), {0, 0, -1e12}, 1e-6));

  EXPECT_TRUE(near(F::kl_div(floats({-INFINITY, -1}), floats({0, 1}), {each}), Values{0, 1}));
  const Tensor scores = random_tensor({2, 3}, 1).requires_grad_();
  const Tensor ignored =
      F::cross_entropy(scores, Tensor::full({2}, -100), {.label_smoothing = 0.1});
  ignored.backward();
  EXPECT_EQ(ignored.item<double>(), 0);
  EXPECT_TRUE(near(scores.grad(), Values(6, 0)));
}

TEST_P(LocalLayerEdges, ImagesKeepTheirLayout) {
  nn::BatchNorm2d batch(4);
  nn::GroupNorm group(2, 4);
  nn::AvgPool2d pool(3, {.stride = 1, .padding = 1});
  for (nn::Module* layer : std::vector<nn::Module*>{&batch, &group, &pool}) {
    for (const Tensor& x : {random_tensor({2, 3, 5, 4}, 1).permute({0, 3, 1, 2}),
                            random_tensor({4, 3, 5, 2}, 1).permute({3, 0, 1, 2})}) {
      const Tensor y = (*layer)(x);
      EXPECT_EQ(y.strides(), x.strides()) << *layer;
      EXPECT_TRUE(near(y, (*layer)(x.contiguous()), 1e-6)) << *layer;
    }
  }
}

TEST_P(LocalLayerEdges, AnEmptyBatchLeavesTheRunningStatistics) {
  nn::BatchNorm3d norm(2);
  EXPECT_EQ(norm(Tensor::zeros({0, 2, 1, 3, 3})).shape(), Shape({0, 2, 1, 3, 3}));
  EXPECT_TRUE(near(norm.running_mean, Values{0, 0}));
  EXPECT_TRUE(near(norm.running_var, Values{1, 1}));
}

TEST_P(LocalLayerEdges, UnderAutocastWhatNeedsRangeIsFloat32) {
  nn::BatchNorm1d batch(4);
  nn::LayerNorm layer(4);
  // Their squares overflow float16.
  const Tensor x = (random_tensor({8, 4}, 1) * 1000).astype(float16).requires_grad_();
  const Tensor expected = batch(x.astype(float32));
  const auto scope = autocast(float16);
  const Tensor y = batch(x);
  EXPECT_EQ(y.dtype(), float16);
  EXPECT_TRUE(near(y, expected, 1e-3));
  EXPECT_EQ(F::gelu(y).dtype(), float16);
  for (const Tensor& wide :
       {layer(y), F::softmax(y, 1), F::log_softmax(y, 1), F::huber_loss(x, y)}) {
    EXPECT_EQ(wide.dtype(), float32);
    sum(wide).backward({}, true);
  }
  EXPECT_TRUE(all(isfinite(x.grad())));
  EXPECT_TRUE(near(layer.bias.grad(), Values(4, 8)));
}

TEST_P(LocalLayerEdges, AnEmbeddingSumsTheGradientsOfRepeatedRows) {
  nn::Embedding table(70, 3, {.padding_idx = 2});
  EXPECT_TRUE(near(table.weight[2], Values(3, 0)));
  // Row k is used 2k + 1 times, in no order.
  const Tensor indices = sqrt(Tensor::arange(4096) * 37 % 4096 + 0.5).astype(int32);
  const Tensor dy = random_tensor({4096, 3}, 1);
  Values expected(210, 0);
  const Values terms = dy.tolist<double>();
  const std::vector<Index> rows = indices.tolist<Index>();
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (rows[k / 3] != 2) expected[rows[k / 3] * 3 + k % 3] += terms[k];
  }
  table(indices).backward(dy);
  const Tensor first = table.weight.grad().clone();
  EXPECT_TRUE(near(first, expected, 1e-5));
  table.zero_grad();
  table(indices).backward(dy);
  sum(table(Tensor::zeros({0, 5}, {int64}))).backward();
  EXPECT_TRUE(near(table.weight.grad(), first));
}

TEST_P(LocalLayerEdges, InitialisersHaveTheirDeviations) {
  const Tensor w = Tensor::empty({100, 50, 2, 2}).requires_grad_();
  const auto expect_spread = [](const Tensor& x, double variance, bool is_uniform) {
    EXPECT_NEAR(var(x).item<double>() / variance, 1, 0.05);
    EXPECT_EQ(max(abs(x)).item<double>() < 1.001 * std::sqrt(3 * variance), is_uniform);
  };
  expect_spread(init::xavier_uniform_(w, 2), 8.0 / 600, true);
  expect_spread(init::xavier_normal_(w), 2.0 / 600, false);
  expect_spread(init::kaiming_uniform_(w, {.a = std::sqrt(5)}), 1.0 / 600, true);
  expect_spread(init::kaiming_normal_(w, {.mode = init::FanMode::fan_out}), 2.0 / 400, false);
  expect_spread(init::kaiming_normal_(w, {.nonlinearity = init::Nonlinearity::tanh}), 25.0 / 1800,
                false);
  expect_spread(nn::Embedding(200, 100).weight, 1, false);
  EXPECT_TRUE(near(init::constant_(w, 0.5), Values(w.size(), 0.5)));
}

TEST_P(LocalLayerEdges, TruncatedNormalsAreTheQuantilesOfUniformDraws) {
  for (const init::TruncNormalOptions options :
       {init::TruncNormalOptions{}, {.std = 0.02}, {.mean = 1, .std = 0.5, .a = -4, .b = -3}}) {
    const random::State state = random::get_state();
    const Tensor uniform = init::uniform_(Tensor::empty({500}, {float64}));
    random::set_state(state);
    const auto below = [&](double x) { return normal_below((x - options.mean) / options.std); };
    Values shares;
    for (const double x : init::trunc_normal_(uniform.clone(), options).tolist<double>()) {
      shares.push_back((below(x) - below(options.a)) / (below(options.b) - below(options.a)));
    }
    EXPECT_TRUE(near(uniform, shares, 1e-6));
  }
  const Tensor far = init::trunc_normal_(Tensor::empty({2000}), {.a = 10, .b = 11});
  EXPECT_NEAR(mean(far).item<double>(), 10.098, 0.01);
}

TEST_P(LocalLayerEdges, AListNamesAndPrintsItsModules) {
  nn::ModuleList list{std::make_shared<nn::Linear>(3, 4), std::make_shared<nn::ReLU>()};
  list.append<nn::Sequential>().append<nn::RMSNorm>(4).requires_grad_(false);
  Tensor x = Tensor::ones({2, 3});
  for (nn::Module& layer : list) x = layer(x);
  EXPECT_TRUE(near(x, F::rms_norm(relu(list[0](Tensor::ones({2, 3}))), {4})));
  EXPECT_TRUE(list.state_dict().contains("2.0.weight"));
  EXPECT_EQ(list.summary(),
            "ModuleList\n"
            "  (0) Linear: weight (4, 3), bias (4,)\n"
            "  (1) ReLU\n"
            "  (2) Sequential\n"
            "    (0) RMSNorm: weight (4,)\n"
            "20 parameters, 16 trainable");
}

TEST_P(LocalLayerEdges, AFloat16LossHoldsLargeSquares) {
  const Tensor x = Tensor::zeros({1000}, {.dtype = float16});
  const Tensor target = x.clone();
  target[0].fill_(300);
  EXPECT_EQ(F::mse_loss(x, target).item<double>(), 90);
}

TEST_P(LocalLayerEdges, LabelsAndMasksArePaddedAndUpsampled) {
  const Index large = (Index{1} << 60) + 1;
  const Tensor labels = Tensor::from_vector(std::vector<Index>{large, 2});
  EXPECT_TRUE(near(F::pad(labels, {0, 1}, nn::PaddingMode::constant, -100)[-1], Values{-100}));
  EXPECT_TRUE(near(F::pad(labels, {2, 0}, nn::PaddingMode::replicate) == large, {1, 1, 1, 0}));
  const Tensor mask = F::interpolate((labels > 2).reshape({1, 1, 2}), {.scale_factor = 2});
  EXPECT_EQ(mask.dtype(), bool_);
  EXPECT_TRUE(near(mask.flatten(), {1, 1, 0, 0}));
}

TEST_P(LocalLayerEdges, AStateMayLackTheCountOfBatches) {
  nn::BatchNorm1d layer(2);
  StateDict state;
  for (const char* name : {"weight", "bias", "running_mean"}) state.set(name, floats({3, 4}));
  EXPECT_TRUE(throws<Error>("running_var", [&] { layer.load_state_dict(state); }));
  state.set("running_var", floats({5, 6}));
  layer.load_state_dict(state);
  EXPECT_TRUE(near(layer.running_var, floats({5, 6})));
}

TEST_P(LocalLayerEdges, BadInputIsRefused) {
  const Tensor x = Tensor::ones({2, 3});
  const Tensor labels = Tensor::arange(2) * 3;
  EXPECT_TRUE(throws<ValueError>("at least 4 axes", [&] { nn::BatchNorm2d{3}(x); }));
  EXPECT_TRUE(
      throws<ValueError>("one value for each", [&] { nn::BatchNorm1d{3}(x.narrow(0, 0, 1)); }));
  EXPECT_TRUE(throws<ValueError>("running statistics", [&] { F::batch_norm(x, {}, {}); }));
  EXPECT_TRUE(throws<ValueError>("does not end in", [&] { nn::LayerNorm{2}(x); }));
  EXPECT_TRUE(throws<TypeError>("convert one", [&] { nn::LayerNorm{3}(x.astype(float64)); }));
  EXPECT_TRUE(throws<ValueError>("do not divide", [&] { F::group_norm(x, 2); }));
  // A GPU reports these at the next wait.
  EXPECT_TRUE(throws<IndexError>("index 3 is out", [&] { sum(F::embedding(labels, x)).item(); }));
  EXPECT_TRUE(throws<IndexError>("index -3 is out", [&] { sum(F::embedding(-labels, x)).item(); }));
  EXPECT_TRUE(throws<IndexError>("label 3 is out", [&] { F::nll_loss(x, labels); }));
  EXPECT_TRUE(throws<ValueError>("3 classes", [&] { F::cross_entropy(x, labels, {.weight = x}); }));
  EXPECT_TRUE(throws<ValueError>("from 0 to 1", [&] { F::binary_cross_entropy(x * 2, x); }));
  EXPECT_TRUE(
      throws<ValueError>("for kl_div", [&] { F::l1_loss(x, x, {nn::Reduction::batchmean}); }));
  EXPECT_TRUE(throws<ValueError>("(out, in, ...)", [&] { init::xavier_normal_(x[0]); }));
  EXPECT_TRUE(throws<ValueError>("from 0 to 2", [&] {
    F::pad(x, {3, 0}, nn::PaddingMode::reflect);
  }));
  EXPECT_TRUE(throws<ValueError>("scale_factor", [&] { F::interpolate(x[{newaxis}], {}); }));
}

}  // namespace
}  // namespace hearth::test
