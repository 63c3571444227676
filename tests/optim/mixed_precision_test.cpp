#include <cmath>
#include <hearth/hearth.hpp>

#include "optim/reference.hpp"
#include "support/scratch.hpp"

namespace hearth::test {
namespace {

using namespace optim;
namespace F = nn::functional;

HEARTH_DEVICE_SUITE(LocalAutocast);
HEARTH_DEVICE_SUITE(LocalClipping);
HEARTH_DEVICE_SUITE(LossScaling);

TEST_P(LocalAutocast, ProductsAreNarrowAndLossesAndSumsWide) {
  nn::Conv2d conv(1, 2, 3);
  nn::Linear head(8, 3);
  const Tensor x = random_tensor({5, 1, 4, 4}, 1);
  const auto loss = [&] {
    return F::cross_entropy(head(relu(conv(x)).flatten(1)), Tensor::arange(5) % 3);
  };
  loss().backward();
  const Tensor exact = conv.weight.grad().clone();
  for (const DType dtype : {float16, bfloat16}) {
    const auto scope = autocast(dtype);
    const Tensor y = conv(x);
    for (const Tensor& narrow : {y, head(y.flatten(1)), matmul(x, x), relu(y)})
      EXPECT_EQ(narrow.dtype(), dtype);
    for (const Tensor& wide : {loss(), F::mse_loss(y, y), sum(y), exp(y), pow(y, 2), x + 1})
      EXPECT_EQ(wide.dtype(), float32);
    EXPECT_EQ(matmul(x.astype(float64), x.astype(float64)).dtype(), float64);
    conv.zero_grad();
    loss().backward();
    EXPECT_EQ(conv.weight.grad().dtype(), float32);
    EXPECT_TRUE(within(conv.weight.grad(), exact, dtype == float16 ? 0x1p-11 : 0x1p-8, 0));
    const Autocast off(dtype, false);
    EXPECT_EQ(conv(x).dtype(), float32);
  }
  EXPECT_FALSE(get_autocast_dtype());
  EXPECT_TRUE(throws<ValueError>("dtype", [] { static_cast<void>(autocast(float32)); }));
}

TEST_P(LocalAutocast, GradientsAreTheSameInsideAndOutsideTheScope) {
  for (const bool forward_inside : {false, true}) {
    Tensors gradients;
    for (const bool backward_inside : {false, true}) {
      const Tensor x = random_parameter({4, 4}, 1);
      const Tensor loss = [&] {
        const auto scope = autocast(float16, forward_inside);
        const Tensor y = F::linear(matmul(x, x), x).astype(float16);
        return F::mse_loss(y + y[0], tanh(y)) + mean(exp(y) / (1 + pow(y, 2))) + var(y);
      }();
      const auto scope = autocast(float16, backward_inside);
      loss.backward();
      gradients.push_back(x.grad());
    }
    EXPECT_TRUE(near(gradients[0], gradients[1])) << forward_inside;
  }
}

TEST_P(LocalAutocast, SixteenBitProductsRoundOnce) {
  for (const DType dtype : {float16, bfloat16}) {
    for (const Shape& size : {Shape{3, 5, 7}, Shape{64, 4096, 16}, Shape{130, 72, 200}}) {
      const Tensor x = random_parameter({size[0], size[1]}, 1, dtype);
      const Tensor weight = random_parameter({size[2], size[1]}, 2, dtype);
      const Tensor bias = random_tensor({size[2]}, 3, dtype);
      const Tensor y = F::linear(x, weight, bias);
      y.backward(y);
      const auto wide = [](const Tensor& t) { return t.detach().astype(float64); };
      const double rounding = dtype == float16 ? 0x1p-11 : 0x1p-8;
      const double float32_error = 1e-3;
      EXPECT_TRUE(within(y, F::linear(wide(x), wide(weight), wide(bias)), float32_error, rounding));
      EXPECT_TRUE(within(x.grad(), matmul(wide(y), wide(weight)), float32_error, rounding));
      EXPECT_TRUE(
          within(weight.grad(), matmul(wide(y).transpose(0, 1), wide(x)), float32_error, rounding));
    }
  }
}

Tensor with_gradient(const Values& gradient, DType dtype = float32) {
  Tensor x = Tensor::ones({std::ssize(gradient)}, {.dtype = dtype}).requires_grad_();
  x.set_grad(Tensor::from_vector(gradient));
  return x;
}

TEST_P(LocalClipping, OneNormCoversAllDtypesAndDevices) {
  const Tensors parameters{with_gradient({3}), with_gradient({4}, float64),
                           with_gradient({12}, float16), with_gradient({84}),
                           Tensor::ones({2}).requires_grad_()};
  parameters[3].set_data(parameters[3].detach().to(cpu));
  EXPECT_EQ(nn::utils::clip_grad_norm_(parameters, 100).item<double>(), 85);
  EXPECT_EQ(parameters[0].grad().item<double>(), 3);
  nn::utils::clip_grad_norm_(parameters, 42.5);
  for (const auto& [k, expected] : {std::pair(0, 1.5), {1, 2.0}, {2, 6.0}, {3, 42.0}}) {
    EXPECT_TRUE(near(parameters[k].grad(), Values{expected}, 1e-7));
  }
  EXPECT_FLOAT_EQ(nn::utils::clip_grad_norm_({with_gradient({3e30, 4e30})}, 1).item<float>(),
                  5e30F);
}

TEST_P(LocalClipping, ByValue) {
  const Tensor x = with_gradient({-3, 0.5, INFINITY, NAN});
  nn::utils::clip_grad_value_({x}, 2);
  EXPECT_TRUE(near(x.grad(), Values{-2, 0.5, 2, NAN}));
  EXPECT_TRUE(throws<ValueError>("clip_value", [&] { nn::utils::clip_grad_value_({x}, -1); }));
}

TEST_P(LossScaling, AnOverflowOnOneRankSkipsTheStepOnAll) {
  for (const DType dtype : {float32, bfloat16}) {
    const Tensor x = with_gradient({1, is_last_rank() ? INFINITY : 1}, dtype);
    SGD sgd({x}, {.lr = 0.5, .momentum = 0.9});
    GradScaler scaler(dtype == float32 ? GradScalerOptions{}
                                       : GradScalerOptions{.init_scale = 1, .dynamic = false});
    for (int step = 0; step < 40; ++step) {
      EXPECT_FALSE(scaler.step(sgd));
      scaler.update();
      EXPECT_EQ(scaler.get_scale(),
                dtype == float32 ? std::max(std::ldexp(1, 15 - step), 0x1p-14) : 1);
    }
    EXPECT_TRUE(near(x, Values{1, 1}));
    EXPECT_TRUE(sgd.state_dict().empty());
    sgd.zero_grad();
    scaler.scale(sum(x)).backward();
    EXPECT_TRUE(scaler.step(sgd));
    EXPECT_TRUE(near(x, Values{0.5, 0.5}));
  }
}

TEST_P(LossScaling, SavesSmallGradientsUnderDataParallel) {
  nn::Linear layer(1, 1, {.bias = false});
  layer.weight.detach().zero_();
  SGD sgd(layer.parameters(), {.lr = 0x1p30});
  DataParallelOptimizer optimizer(sgd);
  nn::DataParallel model(layer, Communicator::world(), optimizer);
  GradScaler scaler({.growth_interval = 2});
  for (int step = 0; step < 4; ++step) {
    optimizer.zero_grad();
    // Unscaled, this gradient is 0 in float16. The other ranks have nothing to add.
    if (is_last_rank()) {
      const auto scope = autocast(float16);
      scaler.scale(sum(model(Tensor::full({1, 1}, step == 2 ? 1e9 : 1.0))) * 0x1p-30).backward();
    }
    scaler.unscale_(optimizer);
    nn::utils::clip_grad_value_(layer.parameters(), 1);
    EXPECT_EQ(scaler.step(optimizer), step != 2);
    scaler.update();
    EXPECT_EQ(scaler.get_scale(), step == 1 ? 131072 : 65536);
  }
  EXPECT_EQ(layer.weight.item<double>(), -3);

  GradScaler resumed({.init_scale = 2, .growth_interval = 2});
  resumed.load_state_dict(scaler.state_dict());
  resumed.step(sgd);
  resumed.update();
  EXPECT_EQ(resumed.get_scale(), 131072);
}

TEST_P(LossScaling, AStepThatTheOptimizerRefusesCanBeRepeated) {
  const Tensor x = with_gradient({4});
  SGD sgd({x});
  GradScaler scaler({.init_scale = 4});
  sgd.param_groups()[0].at("lr") = -0.5;
  EXPECT_TRUE(throws<ValueError>("lr", [&] { scaler.step(sgd); }));
  sgd.param_groups()[0].at("lr") = 0.5;
  EXPECT_TRUE(scaler.step(sgd));
  EXPECT_EQ(x.item<double>(), 0.5);
}

/// A run whose third step overflows. Before step `pause`, all of it goes through a file.
Tensor weights_after_a_run(const OptimizerOptions& options, int pause) {
  struct Run {
    Run(const Tensor& start, const OptimizerOptions& options)
        : weight(start.clone().requires_grad_()),
          optimizer({weight}, options, {.param_update_in_fp32 = true}),
          schedule(optimizer, {9, 1e-3}) {}

    Tensor weight;
    HybridDeviceOptimizer optimizer;
    CosineAnnealingLR schedule;
    GradScaler scaler{{.growth_factor = 3, .growth_interval = 2}};
  };
  const Scratch scratch;
  const auto reload = [path = scratch / "state.h5"](const auto& from, auto& to) {
    io::save_hdf5(from.state_dict(), path);
    to.load_state_dict(io::load_hdf5_state(path));
  };
  auto run = std::make_unique<Run>(random_tensor({50}, 1, bfloat16), options);
  for (int step = 0; step < 7; ++step) {
    if (step == pause) {
      auto resumed = std::make_unique<Run>(run->weight.detach(), options);
      reload(run->optimizer, resumed->optimizer);
      reload(run->schedule, resumed->schedule);
      reload(run->scaler, resumed->scaler);
      run = std::move(resumed);
    }
    run->weight.set_grad(random_tensor({50}, 2 + step) * (step == 2 ? INFINITY : 1e5));
    run->scaler.step(run->optimizer);
    run->scaler.update();
    run->schedule.step();
  }
  return run->optimizer.state_dict().tensor("state.0.master_param");
}

TEST_P(LossScaling, ARunResumesFromFilesBitForBit) {
  for (const OptimizerOptions& options :
       {OptimizerOptions(AdamWOptions{.lr = 0.1, .amsgrad = true, .state_dtype = bfloat16}),
        OptimizerOptions(LAMBOptions{.lr = 0.1})}) {
    const Tensor straight = weights_after_a_run(options, -1);
    for (const int pause : {0, 4})
      EXPECT_TRUE(array_equal(weights_after_a_run(options, pause), straight)) << pause;
  }
}

TEST_P(LossScaling, MisuseIsRefused) {
  SGD sgd({with_gradient({1})});
  SGD narrow({with_gradient({1}, float16)});
  GradScaler scaler;
  EXPECT_TRUE(throws<ValueError>("without a step", [&] { scaler.update(); }));
  EXPECT_TRUE(throws<ValueError>("float16 gradients", [&] { scaler.step(narrow); }));
  scaler.unscale_(sgd);
  EXPECT_TRUE(throws<ValueError>("after unscale_", [&] { scaler.unscale_(sgd); }));
  scaler.step(sgd);
  EXPECT_TRUE(throws<ValueError>("after step", [&] { scaler.unscale_(sgd); }));
  EXPECT_TRUE(throws<ValueError>("twice", [&] { scaler.step(sgd); }));
  EXPECT_TRUE(throws<ValueError>("growth_factor", [] { GradScaler({.growth_factor = 1}); }));
  EXPECT_TRUE(throws<ValueError>("backoff_factor", [] { GradScaler({.backoff_factor = 1}); }));
}

}  // namespace
}  // namespace hearth::test
