#include <hearth/hearth.hpp>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;
namespace optim = hearth::optim;

using Tensors = std::vector<ht::Tensor>;
using Sizes = std::vector<ht::Index>;

Sizes large_sizes() {
  if (ht::get_device().is_cpu()) return {20'000'000};
  return {4096 * 1024, 4096, 4096 * 2048, 32320 * 1024, 1};
}

ht::Tensor random_values(ht::Index size, double low) {
  return ht::random::uniform_(ht::Tensor::empty({size}), low, low + 1);
}

/// Steps with a fixed, positive gradient. `accesses` counts the arrays that a step reads and
/// writes.
template <class Optimizer, class... Options>
Workload steps(const Sizes& sizes, int accesses, const Options&... options) {
  Tensors parameters;
  ht::Index bytes = 0;
  for (const ht::Index size : sizes) {
    parameters.push_back(random_values(size, 0).requires_grad_());
    parameters.back().set_grad(random_values(size, 0.5));
    bytes += accesses * parameters.back().nbytes();
  }
  const auto optimizer = std::make_shared<Optimizer>(parameters, options...);
  const auto tails = [parameters] {
    Tensors parts;
    for (const ht::Tensor& x : parameters) parts.push_back(x.detach()[ht::Slice{-100}]);
    return ht::concat(parts);
  };
  return {[optimizer] { optimizer->step(); },
          [tails, before = tails()] { return static_cast<bool>(ht::all(tails() < before)); }, 0,
          bytes};
}

template <class Optimizer, class Options>
auto rule_case(int accesses, const Options& options) {
  return [=](const bench::Options&) { return steps<Optimizer>(large_sizes(), accesses, options); };
}

/// Adam on 201 million parameters, the matrices of 16 transformer layers of width 1024.
auto offload_case(const optim::HybridDeviceOptimizerOptions& options) {
  return [=](const Options&) {
    if (ht::get_device().is_cpu()) throw ht::ValueError("the offload cases need --device gpu");
    Sizes sizes;
    for (int layer = 0; layer < 16; ++layer)
      sizes.insert(sizes.end(), {3 << 20, 1 << 20, 4 << 20, 4 << 20});
    return steps<optim::HybridDeviceOptimizer>(sizes, 0, optim::AdamOptions{.lr = 1e-4}, options);
  };
}

/// The memory's speed: one array, read and written in place.
Workload bandwidth(const Options& /*options*/) {
  const ht::Tensor x = random_values(ht::get_device().is_cpu() ? 80'000'000 : 180'000'000, 1);
  return {[x] { x *= -1; }, [x] { return ht::min(ht::abs(x)).item<float>() >= 1; }, 0,
          2 * x.nbytes()};
}

}  // namespace

Cases optimizer_cases() {
  return {
      {"bandwidth", bandwidth},
      {"sgd", rule_case<optim::SGD>(5, optim::SGDOptions{.lr = 1e-4, .momentum = 0.9})},
      {"adam", rule_case<optim::Adam>(7, optim::AdamOptions{.lr = 1e-4})},
      {"adamw-amsgrad",
       rule_case<optim::AdamW>(
           9, optim::AdamWOptions{.lr = 1e-4, .weight_decay = 1e-4, .amsgrad = true})},
      {"adagrad", rule_case<optim::Adagrad>(5, optim::AdagradOptions{.lr = 1e-4})},
      {"lion", rule_case<optim::Lion>(5, optim::LionOptions{.lr = 1e-4})},
      {"lamb", rule_case<optim::LAMB>(11, optim::LAMBOptions{.lr = 1e-4})},
      {"adam-small",
       [](const Options&) {
         return steps<optim::Adam>(Sizes(1000, 1000), 7, optim::AdamOptions{.lr = 1e-4});
       }},
      {"offload-none", offload_case({.offload_fraction = 0})},
      {"offload-half", offload_case({.offload_fraction = 0.5})},
      {"offload-half-serial",
       offload_case({.offload_fraction = 0.5, .overlap_cpu_optimizer_d2h_h2d = false})},
      {"offload-all", offload_case({.offload_fraction = 1})},
      {"offload-all-serial",
       offload_case({.offload_fraction = 1, .overlap_cpu_optimizer_d2h_h2d = false})},
  };
}

}  // namespace bench
