// Compares with values recorded from PyTorch.

#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/convolution.hpp>
#include <hearth/nn/embedding.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/nn/losses.hpp>
#include <hearth/nn/normalization.hpp>
#include <hearth/nn/padding.hpp>
#include <hearth/nn/pooling.hpp>
#include <hearth/nn/resampling.hpp>
#include <hearth/nn/utils.hpp>
#include <hearth/optim/lr_scheduler.hpp>
#include <hearth/optim/sgd.hpp>

#include "support/recorded_layers.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;

HEARTH_DEVICE_SUITE(LocalAgainstPyTorch);

TEST_P(LocalAgainstPyTorch, Linear) {
  expect_recorded("linear", [](const Inputs& in) { return F::linear(in[0], in[1], in[2]); },
                  {{3, 7, 20}, {9, 20}, {9}});
}

TEST_P(LocalAgainstPyTorch, ConvolutionsOfFewAndManyChannels) {
  const auto plain = [](const Inputs& in) { return F::conv2d(in[0], in[1], in[2]); };
  const auto with_options = [](const Inputs& in) {
    return F::conv2d(in[0], in[1], {},
                     {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2});
  };
  expect_recorded("conv_few", plain, {{19, 4, 7, 8}, {6, 4, 3, 3}, {6}});
  expect_recorded("conv_many", plain, {{3, 32, 7, 8}, {40, 32, 3, 3}, {40}});
  expect_recorded("conv_few_options", with_options, {{19, 4, 7, 8}, {6, 2, 3, 2}});
  expect_recorded("conv_many_options", with_options, {{3, 32, 7, 8}, {40, 16, 3, 2}});
}

TEST_P(LocalAgainstPyTorch, MaxPooling) {
  expect_recorded("pool", [](const Inputs& in) { return F::max_pool2d(in[0], 2); }, {{9, 3, 7, 6}});
  const nn::MaxPool2dOptions options{
      .stride = 2, .padding = 1, .dilation = {1, 2}, .ceil_mode = true};
  expect_recorded("pool_options",
                  [&](const Inputs& in) {
                    return F::max_pool2d(in[0], {3, 2}, options);
                  },
                  {{2, 3, 8, 9}});
}

TEST_P(LocalAgainstPyTorch, Losses) {
  using nn::Reduction;
  for (const auto& [name, reduction] :
       {std::pair("none", Reduction::none), {"mean", Reduction::mean}, {"sum", Reduction::sum}}) {
    nn::MSELoss mse({.reduction = reduction});
    nn::CrossEntropyLoss cross_entropy({.ignore_index = 4, .reduction = reduction});
    expect_recorded(std::string("mse_") + name, [&](const Inputs& in) { return mse(in[0], in[1]); },
                    {{4, 3}, {4, 3}});
    expect_recorded(std::string("cross_entropy_") + name,
                    [&](const Inputs& in) {
                      return cross_entropy(in[0] * 30, labels({6, 2}, 5));
                    },
                    {{6, 5, 2}});
  }
}

TEST_P(LocalAgainstPyTorch, Activations) {
  const auto check = [](const std::string& name, nn::Module&& module) {
    expect_layer(name, [&](const Inputs& in) { return module(in[0] * 8); }, {{2, 3, 2}});
  };
  check("sigmoid", nn::Sigmoid());
  check("tanh", nn::Tanh());
  check("gelu", nn::GELU());
  check("gelu_tanh", nn::GELU(nn::Approximate::tanh));
  check("silu", nn::SiLU());
  check("mish", nn::Mish());
  check("leaky_relu", nn::LeakyReLU());
  check("elu", nn::ELU(0.5));
  check("softplus", nn::Softplus(2, 3));
  check("hardtanh", nn::Hardtanh());
  check("relu6", nn::ReLU6());
  check("softmax", nn::Softmax(1));
  check("log_softmax", nn::LogSoftmax(-1));
}

TEST_P(LocalAgainstPyTorch, NormalizationsOfEachSample) {
  expect_layer("layer_norm",
               [](const Inputs& in) {
                 return F::layer_norm(in[0], {2, 3}, in[1], in[2]);
               },
               {{2, 2, 3}, {2, 3}, {2, 3}});
  nn::LayerNorm bare(5, {.eps = 0.1, .elementwise_affine = false});
  expect_layer("layer_norm_bare", [&](const Inputs& in) { return bare(in[0]); }, {{2, 5}});
  expect_layer("rms_norm", [](const Inputs& in) { return F::rms_norm(in[0], {4}, in[1], 0.01); },
               {{3, 4}, {4}});
  expect_layer("group_norm", [](const Inputs& in) { return F::group_norm(in[0], 2, in[1], in[2]); },
               {{2, 6, 2, 3}, {6}, {6}});
}

TEST_P(LocalAgainstPyTorch, BatchNorm) {
  const auto training = [](const Inputs& in) {
    return F::batch_norm(in[0], {}, {}, in[1], in[2], true);
  };
  expect_layer("batch_norm_1d", training, {{5, 3}, {3}, {3}});
  expect_layer("batch_norm_2d", training, {{33, 3, 2, 2}, {3}, {3}});
  expect_layer("batch_norm_3d", training, {{2, 3, 2, 1, 3}, {3}, {3}});
  const auto evaluating = [](const Inputs& in) {
    const DType dtype = in[0].dtype() == float64 ? float64 : float32;
    return F::batch_norm(in[0], wave({3}, 5, dtype), wave({3}, 6, dtype) + 2, in[1], in[2]);
  };
  expect_layer("batch_norm_eval", evaluating, {{2, 3, 2}, {3}, {3}});
}

TEST_P(LocalAgainstPyTorch, RunningStatistics) {
  for (const std::string name : {"moving.", "cumulative."}) {
    nn::BatchNorm1d norm(3, {.momentum = name == "moving." ? std::optional(0.1) : std::nullopt});
    double step = 0;
    for (const Index batch : {4, 2, 3}) norm(wave({batch, 3, 2}, step++, float32));
    expect_recorded(name + "eval", norm.eval()(wave({2, 3}, 0, float32)));
    EXPECT_EQ(norm.named_tensors().size(), 5);
    for (const auto& [key, value] : norm.named_tensors()) expect_recorded(name + key, value);
  }
}

TEST_P(LocalAgainstPyTorch, Embedding) {
  const Tensor indices = floor_divide(square(labels({3, 9}, 11)), 20);
  expect_layer(
      "embedding", [&](const Inputs& in) { return F::embedding(indices, in[0], {-4}); }, {{7, 3}},
      0);
}

TEST_P(LocalAgainstPyTorch, LossesOfPairs) {
  using nn::Reduction;
  const auto check = [](const std::string& name, nn::Module&& loss, const Function& input = nullptr,
                        bool squeezes_target = false) {
    const auto function = [&](const Inputs& in) {
      return loss(input ? input(in) : in[0], squeezes_target ? sigmoid(in[1]) : in[1]);
    };
    expect_layer(name, function, {{2, 3}, {2, 3}}, 2);
  };
  const Tensor weight = wave({3}, 7, float64) + 1.5;
  check("l1", nn::L1Loss());
  check("smooth_l1", nn::SmoothL1Loss({Reduction::none, 0.7}));
  check("huber", nn::HuberLoss({Reduction::sum, 0.7}));
  check(
      "bce", nn::BCELoss({.weight = weight}), [](const Inputs& in) { return sigmoid(in[0]); },
      true);
  check(
      "bce_logits", nn::BCEWithLogitsLoss({.weight = weight, .pos_weight = weight * 2}),
      [](const Inputs& in) { return in[0] * 8; }, true);
  check("kl", nn::KLDivLoss({.reduction = Reduction::batchmean}), nullptr, true);
  check("kl_log", nn::KLDivLoss({.reduction = Reduction::sum, .log_target = true}));
}

TEST_P(LocalAgainstPyTorch, LossesWithClassWeightsAndSmoothing) {
  const Tensor weight = wave({3}, 7, float64) + 1.5;
  for (const nn::Reduction reduction : {nn::Reduction::none, nn::Reduction::mean}) {
    const auto check = [&](const std::string& name, nn::Module&& loss) {
      expect_layer(name + (reduction == nn::Reduction::none ? "_none" : "_mean"),
                   [&](const Inputs& in) {
                     return loss(in[0] * 4, labels({in[0].shape(0), 2}, 3));
                   },
                   {{4, 3, 2}});
    };
    check("nll", nn::NLLLoss({1, reduction, weight}));
    check("weighted", nn::CrossEntropyLoss({1, reduction, weight}));
    check("smoothed", nn::CrossEntropyLoss({1, reduction, {}, 0.2}));
    check("weighted_smoothed", nn::CrossEntropyLoss({1, reduction, weight, 0.2}));
  }
}

TEST_P(LocalAgainstPyTorch, AveragePoolingUpsamplingAndPadding) {
  const Shape shape{1, 2, 4, 5};
  const auto check = [&](const std::string& name, nn::Module&& module) {
    expect_layer(name, [&](const Inputs& in) { return module(in[0]); }, {shape});
  };
  check("avg_pool", nn::AvgPool2d({3, 2}, {.stride = 2, .padding = 1, .ceil_mode = true}));
  check("avg_pool_inside", nn::AvgPool2d(3, {nn::Size2(1, 2), 1, true, false}));
  check("adaptive", nn::AdaptiveAvgPool2d(nn::Size2(3, 7)));
  check("adaptive_global", nn::AdaptiveAvgPool2d(1));
  check("upsample", nn::Upsample({.scale_factor = 3}));
  check("upsample_fraction", nn::Upsample({.scale_factor = 1.7}));
  check("upsample_size", nn::Upsample({.size = {7, 3}}));
  const auto check_pad = [&](const std::string& name, nn::PaddingMode mode) {
    expect_layer(name,
                 [&](const Inputs& in) {
                   return F::pad(in[0], {2, 1, 0, 3}, mode, 0.5);
                 },
                 {shape});
  };
  check_pad("pad_constant", nn::PaddingMode::constant);
  check_pad("pad_reflect", nn::PaddingMode::reflect);
  check_pad("pad_replicate", nn::PaddingMode::replicate);
  check_pad("pad_circular", nn::PaddingMode::circular);
}

void expect_recorded_training(const std::string& name, const optim::SGDOptions& options,
                              DType dtype) {
  nn::Sequential net{std::make_shared<nn::Conv2d>(1, 4, 3), std::make_shared<nn::ReLU>(),
                     std::make_shared<nn::MaxPool2d>(2), std::make_shared<nn::Flatten>(),
                     std::make_shared<nn::Linear>(36, 5)};
  double phase = 0;
  for (const Tensor& parameter : net.parameters())
    parameter.set_data(wave(parameter.shape(), phase++, dtype) / 4);
  optim::SGD sgd(net.parameters(), options);
  optim::CosineAnnealingLR schedule(sgd, {.T_max = 6, .eta_min = 0.01});
  for (int step = 0; step < 8; ++step) {
    sgd.zero_grad();
    F::cross_entropy(net(wave({16, 1, 8, 8}, step, dtype)), labels({16}, 5)).backward();
    nn::utils::clip_grad_norm_(net.parameters(), 0.5);
    sgd.step();
    schedule.step();
  }
  for (const auto& [key, value] : net.named_parameters())
    expect_recorded(std::string(name).append(".") + key, value);
}

TEST_P(LocalAgainstPyTorch, TrainingWithClippingAndASchedule) {
  for (const DType dtype : {float32, float64}) {
    expect_recorded_training("sgd_plain", {.lr = 0.1}, dtype);
    expect_recorded_training(
        "sgd_damped", {.lr = 0.1, .momentum = 0.9, .dampening = 0.2, .weight_decay = 0.05}, dtype);
    expect_recorded_training("sgd_nesterov", {.lr = 0.1, .momentum = 0.8, .nesterov = true}, dtype);
  }
}

}  // namespace
}  // namespace hearth::test
