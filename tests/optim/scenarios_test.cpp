// The situations that Apex's and DeepSpeed's own tests put their optimizers in.

#include <hearth/core/random.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "optim/reference.hpp"

namespace hearth::test {
namespace {

using namespace optim;
using Shapes = std::vector<Shape>;

HEARTH_DEVICE_SUITE(LocalScenarios);
HEARTH_DEVICE_SUITE(LocalBigScenarios);

const Shapes usual{{278011}};
const Shapes big{{4096, 1024}, {4096}, {4096, 2048}, {32320, 1024}, {1}};
const AdamOptions adam{.lr = 5e-4};
const AdagradOptions adagrad{.lr = 5e-4, .weight_decay = 1e-5, .eps = 1e-8};
const SGDOptions sgd{.lr = 0.25, .momentum = 0.125};

Tensor uniform(const Shape& shape, DType dtype = float32, std::optional<Device> device = {}) {
  return random::uniform_(Tensor::empty(shape, {dtype, device}));
}

/// Seven steps, each compared with the reference. Their bound is 1e-3, more than a step of Adam.
struct Trial {
  Trial(const OptimizerOptions& options, const Shapes& shapes, DType dtype = float32,
        std::optional<Device> device = {}) {
    for (const Shape& shape : shapes) {
      parameters.push_back(uniform(shape, dtype, device).requires_grad_());
      references.emplace_back(parameters.back(), options);
    }
    optimizer = make_optimizer(parameters, options);
  }

  void expect_agreement(double absolute = 1e-6, double relative = 0) {
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      EXPECT_TRUE(within(parameters[k], references[k].weight, absolute, relative));
    }
  }

  void step() {
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      const Tensor& x = parameters[k];
      x.set_grad(uniform(x.shape(), x.dtype(), x.device()));
      references[k].step(x.grad());
    }
    optimizer->step();
  }

  void run() {
    for (int i = 0; i < 7; ++i) {
      step();
      expect_agreement();
    }
  }

  Tensors parameters;
  std::vector<Reference> references;
  std::unique_ptr<FusedOptimizer> optimizer;
};

TEST_P(LocalScenarios, AdamAdagradAndSgd) {
  Trial(adam, usual).run();
  Trial(adagrad, usual).run();
  Trial(sgd, usual).run();
}

TEST_P(LocalBigScenarios, AdamOnLargeTensors) { Trial(adam, big).run(); }
TEST_P(LocalBigScenarios, AdagradOnLargeTensors) {
  Trial(AdagradOptions{.lr = 5e-4, .eps = 1e-8}, big).run();
}

TEST_P(LocalScenarios, AdamInSixteenBits) {
  for (const DType dtype : {float16, bfloat16}) {
    Trial trial(adam, usual, dtype);
    trial.step();
    trial.expect_agreement(1e-7, dtype == float16 ? 0x1p-11 : 0x1p-8);
  }
}

TEST_P(LocalScenarios, AdagradAndSgdInFloat16) {
  Trial slow(adagrad, usual, float16);
  Trial fast(sgd, usual, float16);
  Reference& reference = fast.references[0];
  Tensor momentum = Tensor::zeros({}, {.dtype = float16});
  for (int i = 0; i < 7; ++i) {
    slow.step();
    slow.references[0].weight = slow.references[0].weight.astype(float16).astype(float64);
    slow.expect_agreement(1e-3);

    // Exactly as PyTorch, which rounds the momentum to float16 before it uses it.
    const Tensor before = fast.parameters[0].detach().astype(float32);
    fast.step();
    momentum = (momentum.astype(float32) * 0.125 + fast.parameters[0].grad()).astype(float16);
    reference.weight = (before - 0.25 * momentum.astype(float32)).astype(float16).astype(float64);
    fast.expect_agreement(0);
  }
}

TEST_P(LocalScenarios, ScaledFloat16GradientsAndAFloat16Copy) {
  Trial trial(adam, usual);
  const Tensor copy = Tensor::zeros(usual[0], {.dtype = float16});
  for (int i = 0; i < 7; ++i) {
    const double scale = 0.3 + 160 * i;
    const Tensor gradient = (uniform(usual[0]) * scale).astype(float16);
    trial.optimizer->step({.grads = {gradient}, .grad_scale = scale, .output_params = {copy}});
    trial.references[0].step(gradient.astype(float64) / scale);
    trial.expect_agreement();
    EXPECT_TRUE(array_equal(copy, trial.parameters[0].astype(float16)));
  }
}

TEST_P(LocalScenarios, OneElementAndAnEmptyGroup) {
  const AdamOptions options{.lr = 0.01, .betas = {0.6, 0.9}, .eps = 3e-6};
  Trial(options, {{1}}).run();
  Trial grown(options, {{1}});
  grown.optimizer->add_param_group({});
  grown.run();
  Trial(AdagradOptions{.lr = 0.01, .eps = 3e-6}, {{1}}).run();
}

void expect_refusal_across(Device first, Device second) {
  const Tensors parameters{uniform({8}, float32, first).requires_grad_(),
                           uniform({8}, float32, second).requires_grad_()};
  for (const Tensor& x : parameters) x.set_grad(x);
  Adagrad optimizer(parameters);
  EXPECT_TRUE(throws<DeviceError>("not on the same device", [&] { optimizer.step(); }));
  for (const Tensor& x : parameters) EXPECT_TRUE(array_equal(x, x.grad()));
  EXPECT_TRUE(optimizer.state_dict().empty());
}

class LocalGpuScenarios : public EveryDevice {};
INSTANTIATE_TEST_SUITE_P(, LocalGpuScenarios, testing::Values(gpu), device_name);

TEST_P(LocalGpuScenarios, AGroupOnTheHostAndAGpuIsRefused) { expect_refusal_across(cpu, gpu); }

TEST_P(LocalGpuScenarios, AGroupOnTwoGpusIsRefused) {
  if (gpu_count() < 2) GTEST_SKIP() << "this needs two GPUs";
  expect_refusal_across({Device::Type::gpu, 0}, {Device::Type::gpu, 1});
}

void run_with_current_device(Device current, Device owner) {
  use_device(current);
  for (const OptimizerOptions& options :
       {OptimizerOptions(adam), OptimizerOptions(adagrad), OptimizerOptions(sgd)}) {
    Trial(options, usual, float32, owner).run();
  }
}

TEST_P(LocalGpuScenarios, KernelsRunOnTheTensorsGpuWhileTheHostIsCurrent) {
  run_with_current_device(cpu, gpu);
}

TEST_P(LocalGpuScenarios, KernelsRunOnTheTensorsGpuWhicheverIsCurrent) {
  if (gpu_count() < 2) GTEST_SKIP() << "this needs two GPUs";
  for (int pair = 0; pair < 4; ++pair) {
    run_with_current_device({Device::Type::gpu, pair / 2}, {Device::Type::gpu, pair % 2});
  }
}

TEST_P(LocalGpuScenarios, LionOnTheHostAndTheGpuAgree) {
  for (const DType dtype : {float16, bfloat16, float32}) {
    for (const Index size : {22, 64, 128, 1024, 1048576}) {
      const Tensor start = random::normal_(Tensor::empty({size}, {.dtype = dtype}));
      const Tensor on_host = start.to(cpu).requires_grad_();
      const Tensor on_gpu = start.clone().requires_grad_();
      Lion host_lion({on_host}, {.device = cpu});
      Lion gpu_lion({on_gpu}, {.device = gpu});
      for (int step = 0; step < 10; ++step) {
        on_gpu.set_grad(random::normal_(Tensor::empty({size})));
        on_host.set_grad(on_gpu.grad());
        host_lion.step();
        gpu_lion.step();
      }
      const auto norm = [](const Tensor& x) {
        return sqrt(sum(square(x.detach().astype(float64))));
      };
      EXPECT_TRUE(within(norm(on_host), norm(on_gpu), 0, 1e-5)) << dtype << size;
      // A blend that rounds to either side of 0 flips a sign, which is rare.
      EXPECT_LE(mean(on_host != on_gpu.to(cpu)).item<double>(), 1e-3) << dtype << size;
      EXPECT_FALSE(array_equal(on_gpu, start));
    }
  }
}

class GpuScenarios : public EveryDevice {};
INSTANTIATE_TEST_SUITE_P(, GpuScenarios, testing::Values(gpu), device_name);

TEST_P(GpuScenarios, AHostOptimizerRefusesAGpuParameterAtItsStep) {
  const Tensor x = uniform({64}).requires_grad_();
  x.set_grad(x);
  Lion lion({x}, {.device = cpu});
  Adam host_adam({x}, {.device = cpu});
  EXPECT_TRUE(throws<DeviceError>("Lion: this optimizer is pinned to cpu", [&] { lion.step(); }));
  EXPECT_TRUE(
      throws<DeviceError>("Adam: this optimizer is pinned to cpu", [&] { host_adam.step(); }));
  EXPECT_TRUE(array_equal(x, x.grad()));
}

}  // namespace
}  // namespace hearth::test
