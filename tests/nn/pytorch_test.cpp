// Compares with values recorded from PyTorch.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/optim/lr_scheduler.hpp>
#include <hearth/optim/sgd.hpp>

#include "support/gradients.hpp"
#include "support/recorded.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;

HEARTH_DEVICE_SUITE(LocalAgainstPyTorch);

Tensor labels(const Shape& shape, Index classes) {
  return (Tensor::arange(Tensor::empty(shape).size()) * 7 % classes).reshape(shape);
}

void expect_recorded(const std::string& name, const Tensor& x) {
  const double tolerance = x.dtype() == float64 ? 1e-9 : 1e-5;
  Values expected = recorded(name);
  ASSERT_FALSE(expected.empty()) << name;
  const Tensor flat = x.detach().flatten().astype(float64);
  // Rounding errors add up like the root of their number.
  EXPECT_NEAR(sum(flat).item<double>(), expected.back(),
              tolerance * (std::sqrt(x.size()) + std::abs(expected.back())))
      << name;
  expected.pop_back();
  EXPECT_TRUE(near(flat[Slice{.step = (x.size() + 23) / 24}], expected, tolerance))
      << name << " in " << x.dtype();
}

void expect_recorded(const std::string& name, const std::function<Tensor(const Inputs&)>& function,
                     const std::vector<Shape>& shapes) {
  for (const DType dtype : {float32, float64}) {
    Inputs inputs;
    for (const Shape& shape : shapes) {
      inputs.push_back(wave(shape, static_cast<double>(inputs.size()), dtype).requires_grad_());
    }
    const Tensor result = function(inputs);
    result.backward(wave(result.shape(), 9, dtype));
    expect_recorded(name, result);
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      expect_recorded(name + ".grad" + std::to_string(k), inputs[k].grad());
    }
  }
}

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
  using enum nn::Reduction;
  for (const auto& [name, reduction] : {std::pair("none", None), {"mean", Mean}, {"sum", Sum}}) {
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
