#include <hearth/optim/hybrid_device_optimizer.hpp>

#include "base/check.hpp"
#include "fused/offloader.hpp"
#include "option_checks.hpp"

namespace hearth::optim {
namespace {

detail::AlgorithmPointer algorithm_for(const OptimizerOptions& optimizer,
                                       const HybridDeviceOptimizerOptions& options) {
  detail::check_option("HybridDeviceOptimizer", "offload_fraction", options.offload_fraction,
                       detail::fraction);
  return std::visit(
      [&](auto own) {
        if (own.device)
          detail::fail<ValueError>(
              "HybridDeviceOptimizer: it uses both devices, so leave out device");
        own.master_weights = own.master_weights || options.param_update_in_fp32;
        return detail::make_algorithm(own);
      },
      optimizer);
}

}  // namespace

HybridDeviceOptimizer::HybridDeviceOptimizer(std::vector<Tensor> parameters,
                                             const OptimizerOptions& optimizer,
                                             const HybridDeviceOptimizerOptions& options)
    : FusedOptimizer(std::move(parameters), algorithm_for(optimizer, options)), options_(options) {}

HybridDeviceOptimizer::HybridDeviceOptimizer(std::vector<ParamGroup> groups,
                                             const OptimizerOptions& optimizer,
                                             const HybridDeviceOptimizerOptions& options)
    : FusedOptimizer(std::move(groups), algorithm_for(optimizer, options)), options_(options) {}

HybridDeviceOptimizer::~HybridDeviceOptimizer() = default;

std::vector<Device> HybridDeviceOptimizer::state_devices() const {
  const std::vector<Tensor> all = parameters();
  Index on_gpus = 0;
  for (const Tensor& x : all) on_gpus += x.device().is_gpu() ? x.size() : 0;
  std::vector<Device> devices;
  Index offloaded = 0;
  for (const Tensor& x : all) {
    const bool offloads =
        x.device().is_gpu() &&
        static_cast<double>(offloaded) < options_.offload_fraction * static_cast<double>(on_gpus);
    offloaded += offloads ? x.size() : 0;
    devices.push_back(offloads ? cpu : x.device());
  }
  return devices;
}

void HybridDeviceOptimizer::apply(std::vector<detail::GroupPlan>& plans) {
  const std::vector<Tensor> all = parameters();
  const std::vector<Device> owners = state_devices();
  std::map<int, std::vector<detail::Offloader::Job>> jobs;
  std::vector<detail::GroupPlan> in_place;  // Each holds what one group has on one device.
  std::size_t number = 0;
  for (const detail::GroupPlan& plan : plans) {
    std::map<int, std::size_t> place_of_device;
    for (const detail::ParameterUpdate& update : plan.updates) {
      while (!all[number].is(update.parameter)) ++number;
      const Device device = update.parameter.device();
      if (owners[number] != device) {
        jobs[device.index].push_back({plan, update});
        continue;
      }
      const auto [place, added] =
          place_of_device.try_emplace(device.is_cpu() ? -1 : device.index, in_place.size());
      if (added) in_place.push_back({plan.algorithm, plan.recipe, plan.gradient_factor});
      in_place[place->second].updates.push_back(update);
    }
  }

  for (const auto& [index, list] : jobs) {
    auto& offloader = offloaders_[index];
    if (!offloader)
      offloader = std::make_unique<detail::Offloader>(Device{Device::Type::gpu, index}, options_);
    offloader->start(list);
  }
  for (const bool on_gpu : {true, false}) {
    for (const detail::GroupPlan& plan : in_place) {
      if (plan.updates[0].parameter.device().is_gpu() == on_gpu) plan.run();
    }
  }
  for (const auto& [index, list] : jobs) offloaders_[index]->finish();
}

}  // namespace hearth::optim
