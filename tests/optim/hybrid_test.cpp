// On the CPU nothing is offloaded, and these check only that the rest is an ordinary optimizer.

#include <hearth/core/random.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/layers.hpp>

#include "optim/lenet.hpp"
#include "optim/reference.hpp"

namespace hearth::test {
namespace {

using namespace optim;

HEARTH_DEVICE_SUITE(LocalHybrid);

struct Net : LeNet {
  Net() : LeNet(3) {
    random::seed(1);
    load_state_dict(LeNet(3).state_dict());
  }

  std::vector<ParamGroup> groups(bool halves) const {
    const Tensors all = parameters();
    if (!halves) return {{all}};
    return {{{all.begin(), all.begin() + 5}, {{"wd_mult", 1}, {"lr_mult", 1e-4}}},
            {{all.begin() + 5, all.end()}, {{"wd_mult", 0}, {"lr_mult", 2e-4}}}};
  }
};

template <class Plain, class Options>
void expect_like_the_plain_optimizer(const Options& options,
                                     const HybridDeviceOptimizerOptions& hybrid_options,
                                     bool halves) {
  Net ours;
  Net theirs;
  HybridDeviceOptimizer hybrid(ours.groups(halves), options, hybrid_options);
  Plain plain(theirs.groups(halves), options);
  for (unsigned step = 0; step < 10; ++step) {
    const Tensor x = random::normal_(Tensor::empty({1, 3, 32, 32}));
    sum(ours(x)).backward();
    sum(theirs(x)).backward();
    hybrid.step();
    plain.step();
    for (std::size_t k = 0; (step == 0 || step == 9) && k < 10; ++k) {
      EXPECT_TRUE(
          within(ours.parameters()[k], theirs.parameters()[k], step == 0 ? 1e-7 : 1e-5, 1e-5));
    }
  }
}

TEST_P(LocalHybrid, TrainsLikeThePlainOptimizer) {
  for (const double fraction : {0.0, 0.5, 1.0}) {
    for (const int variant : {0, 1, 2, 3}) {
      const HybridDeviceOptimizerOptions options{fraction, variant % 2 == 0};
      expect_like_the_plain_optimizer<SGD>(SGDOptions{}, options, variant >= 2);
      expect_like_the_plain_optimizer<Adam>(AdamOptions{}, options, variant >= 2);
    }
  }
}

TEST_P(LocalHybrid, StateLiesWithItsOwnerAndLoadingRedoesTheSplit) {
  Net net;
  sum(net(Tensor::ones({1, 3, 32, 32}))).backward();
  StateDict saved;
  for (const auto& [fraction, offloaded] : {std::pair(0.0, 0), {0.5, 5}, {1.0, 10}}) {
    HybridDeviceOptimizer hybrid(net.parameters(), AdamOptions{}, {fraction});
    EXPECT_TRUE(hybrid.state_dict().empty());
    saved.empty() ? hybrid.step() : hybrid.load_state_dict(saved);
    saved = hybrid.state_dict();
    for (int k = 0; k < 10; ++k) {
      EXPECT_EQ(saved.tensor("state." + std::to_string(k) + ".exp_avg").device(),
                k < offloaded ? cpu : device());
    }
  }
}

/// Tensors of several stages, a missing gradient, an outside edit, a late group and a host tensor.
Tensors eventful_run(const OptimizerOptions& options, DType dtype,
                     const HybridDeviceOptimizerOptions& hybrid_options) {
  random::seed(2);
  const auto values = [&](const Shape& shape) {
    return random::normal_(Tensor::empty(shape, {.dtype = dtype}));
  };
  const Index large = get_device().is_gpu() ? 9'000'001 : 901;
  Tensors parameters{values({7, 5}).transpose(0, 1), values({large}),     values({0}),
                     values({9})[Slice{.step = 2}],  values({3}).to(cpu), values({large / 2})};
  HybridDeviceOptimizer hybrid(Tensors(parameters.begin(), parameters.end() - 1), options,
                               hybrid_options);
  for (int step = 0; step < 5; ++step) {
    for (const Tensor& x : parameters) x.set_grad(values(x.shape()));
    if (step == 1) parameters[0].set_grad({});
    if (step == 2) parameters[1][Slice{.step = 3}] = 0.5;
    if (step == 3) hybrid.add_param_group({{parameters.back()}, {{"lr", 0.05}}});
    hybrid.step();
  }
  return parameters;
}

TEST_P(LocalHybrid, EveryWayOfOffloadingGivesTheSameWeights) {
  if (!device().is_gpu()) GTEST_SKIP() << "the CPU offloads nothing";
  for (const OptimizerOptions& options :
       {OptimizerOptions(AdamWOptions{.lr = 0.1, .amsgrad = true}),
        OptimizerOptions(LAMBOptions{.lr = 0.1})}) {
    for (const DType dtype : {float32, bfloat16}) {
      const bool master = dtype == bfloat16;
      const Tensors on_gpu = eventful_run(options, dtype, {0, true, true, true, master});
      const Tensors overlapped = eventful_run(options, dtype, {0.9, true, true, true, master});
      const Tensors serial = eventful_run(options, dtype, {0.9, false, false, false, master});
      const Tensors part = eventful_run(options, dtype, {0.3, true, true, true, master});
      for (std::size_t k = 0; k < on_gpu.size(); ++k) {
        EXPECT_TRUE(within(overlapped[k], serial[k], 0, 0)) << k;
        EXPECT_TRUE(within(overlapped[k], on_gpu[k], 2e-6, master ? 0x1p-7 : 0)) << k;
        EXPECT_TRUE(within(part[k], on_gpu[k], 2e-6, master ? 0x1p-7 : 0)) << k;
      }
    }
  }
}

TEST_P(LocalHybrid, AWideOutputGetsTheMasterWeights) {
  for (const double fraction : {0.0, 1.0}) {
    const Tensor x = Tensor::ones({2}, {.dtype = bfloat16});
    const Tensor output = Tensor::zeros({2});
    HybridDeviceOptimizer({x}, SGDOptions{.lr = 0x1p-11, .master_weights = true}, {fraction})
        .step({.grads = {Tensor::ones({2})}, .output_params = {output}});
    EXPECT_TRUE(near(output, Values(2, 1 - 0x1p-11))) << fraction;
  }
}

TEST_P(LocalHybrid, BadOptionsAreNamed) {
  const Tensors parameters{random_parameter({1}, 1)};
  EXPECT_TRUE(throws<ValueError>("offload_fraction",
                                 [&] { HybridDeviceOptimizer(parameters, SGDOptions{}, {1.5}); }));
  EXPECT_TRUE(throws<ValueError>(
      "device", [&] { HybridDeviceOptimizer(parameters, SGDOptions{.device = cpu}); }));
}

}  // namespace
}  // namespace hearth::test
