#include <hearth/core/capture.hpp>
#include <hearth/core/grad_mode.hpp>

#include "base/check.hpp"
#include "capture/recording.hpp"
#include "fused/group_plan.hpp"
#include "option_checks.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::optim {
namespace {

using detail::fail;

void check_length(const char* name, const char* option, const std::vector<Tensor>& list,
                  std::size_t parameters) {
  if (!list.empty() && list.size() != parameters) {
    fail<ValueError>("{}: {} has {} entries for {} parameters", name, option, list.size(),
                     parameters);
  }
}

void check_companion(const char* name, const char* option, const Tensor& x,
                     const Tensor& parameter) {
  if (!x.defined()) return;
  if (x.shape() != parameter.shape() || !is_floating(x.dtype())) {
    fail<ValueError>("{}: {} holds {} of shape {}, where the parameter needs floats of shape {}",
                     name, option, x.dtype(), x.shape(), parameter.shape());
  }
  detail::check_same_device(name, parameter, x);
}

void check_update(const char* name, const detail::ParameterUpdate& update) {
  check_companion(name, "grads", update.gradient, update.parameter);
  check_companion(name, "output_params", update.output, update.parameter);
  if (!is_floating(update.parameter.dtype())) {
    fail<TypeError>("{}: a parameter has become {}", name, update.parameter.dtype());
  }
  for (const Tensor* written : {&update.parameter, &update.output}) {
    if (written->defined() && detail::is_broadcast(*written)) {
      fail<ValueError>("{}: cannot write to a broadcast view; clone() it first", name);
    }
  }
  if (update.state == nullptr) return;
  for (const auto& [key, x] : update.state->tensors) {
    if (x.shape() != update.parameter.shape()) {
      fail<ValueError>("{}: a parameter of shape {} has {} of shape {}", name,
                       update.parameter.shape(), key, x.shape());
    }
  }
}

}  // namespace

FusedOptimizer::FusedOptimizer(std::vector<ParamGroup> groups, detail::AlgorithmPointer algorithm)
    : Optimizer(
          std::move(groups), algorithm->defaults,
          [algorithm](const ParamGroup& group) { algorithm->recipe(algorithm->name, group); }),
      algorithm_(std::move(algorithm)) {}

FusedOptimizer::FusedOptimizer(std::vector<Tensor> parameters, detail::AlgorithmPointer algorithm)
    : FusedOptimizer(std::vector<ParamGroup>{{.params = std::move(parameters)}},
                     std::move(algorithm)) {}

FusedOptimizer::~FusedOptimizer() = default;

void FusedOptimizer::check_devices(const ParamGroup& group) const {
  const std::optional<Device>& pinned = algorithm_->device;
  for (const Tensor& parameter : group.params) {
    if (pinned && (parameter.device().type != pinned->type ||
                   (pinned->index != Device::own && parameter.device() != *pinned))) {
      fail<DeviceError>(
          "{}: this optimizer is pinned to {}, and a parameter is on {}; move it, or use "
          "HybridDeviceOptimizer",
          algorithm_->name, *pinned, parameter.device());
    }
    if (parameter.device() != group.params[0].device()) {
      fail<DeviceError>(
          "{}: a group's parameters are not on the same device: {} and {}; give each device a "
          "group",
          algorithm_->name, group.params[0].device(), parameter.device());
    }
  }
}

void FusedOptimizer::step(const StepOptions& options) {
  if (detail::is_being_recorded()) return outside_capture([this, options] { step(options); });
  const char* name = algorithm_->name;
  if (algorithm_->is_an_engines && options.grads.empty()) {
    fail<ValueError>("{}: this optimizer is in an Engine's care; call the Engine's step()", name);
  }
  std::size_t count = 0;
  for (const ParamGroup& group : param_groups()) count += group.params.size();
  check_length(name, "grads", options.grads, count);
  check_length(name, "output_params", options.output_params, count);
  detail::check_option(name, "grad_scale", options.grad_scale, detail::above_zero);

  std::vector<detail::GroupPlan> plans;
  std::size_t number = 0;
  for (const ParamGroup& group : param_groups()) {
    check_devices(group);
    plans.push_back({*algorithm_, algorithm_->recipe(name, group), 1 / options.grad_scale});
    for (const Tensor& parameter : group.params) {
      detail::ParameterUpdate update{
          parameter, options.grads.empty() ? parameter.grad() : options.grads[number],
          options.output_params.empty() ? Tensor() : options.output_params[number],
          find_state(parameter)};
      ++number;
      if (!update.gradient.defined()) continue;
      check_update(name, update);
      plans.back().updates.push_back(std::move(update));
    }
  }

  // Nothing has changed up to here.
  for (detail::GroupPlan& plan : plans) {
    for (detail::ParameterUpdate& update : plan.updates) {
      if (update.state == nullptr) update.state = &state_of(update.parameter);
    }
  }
  const NoGrad no_grad;
  apply(plans);
}

void FusedOptimizer::apply(std::vector<detail::GroupPlan>& plans) {
  for (const detail::GroupPlan& plan : plans) plan.run();
}

}  // namespace hearth::optim
