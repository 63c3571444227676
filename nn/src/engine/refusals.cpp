#include "engine/refusals.hpp"

#include <set>

#include "autograd/node.hpp"
#include "base/check.hpp"
#include "fused/algorithm.hpp"
#include "zero/absent_parameter.hpp"
#include "zero/sharded_optimizer.hpp"

namespace hearth::detail {
namespace {

void check_ownership(const optim::Optimizer& optimizer,
                     const std::vector<NamedTensor>& parameters) {
  std::set<const void*> known;
  for (const auto& [name, x] : parameters) known.insert(&impl(x));
  for (const Tensor& x : optimizer.parameters()) {
    if (!known.contains(&impl(x))) {
      fail<ValueError>(
          "initialize: the optimizer has a tensor of shape {} that is no parameter of the model",
          x.shape());
    }
  }
  if (!optimizer.state_dict().empty()) {
    fail<ValueError>(
        "initialize: the optimizer has stepped already; give a new one, and load saved state with "
        "Engine::load_state_dict");
  }
}

void check_bf16_states(const Algorithm* algorithm, bool is_supplied, bool is_host_optimizer,
                       const nn::EngineConfig& config) {
  const bool is_adam =
      algorithm != nullptr && std::string_view(algorithm->name).starts_with("Adam");
  const bool is_offloaded_adam =
      config.zero_optimization.offload_optimizer.enabled && is_adam && is_host_optimizer;
  if (!config.bf16.bf16_optimizer_states && !is_offloaded_adam) {
    fail<ValueError>(
        "initialize: bf16_master_weights_and_grads with float32 optimizer states needs Adam on the "
        "host, with offload_optimizer; or set bf16_optimizer_states too");
  }
  if (config.bf16.bf16_optimizer_states && is_offloaded_adam && is_supplied &&
      algorithm->state_dtype != bfloat16) {
    fail<ValueError>(
        "initialize: bf16_optimizer_states needs a host Adam with bfloat16 moments; make it with "
        ".state_dtype = bfloat16, which is DeepSpeed's fp32_optimizer_states=False");
  }
}

}  // namespace

void check_model(const std::vector<NamedTensor>& parameters, const Communicator& comm) {
  if (parameters.empty()) fail<ValueError>("initialize: the model has no parameters");
  const auto& [first_name, first] = parameters[0];
  for (const auto& [name, x] : parameters) {
    if (x.dtype() != first.dtype() || x.device() != first.device() || !is_floating(x.dtype())) {
      fail<ValueError>(
          "initialize: the parameters must have one floating dtype and one device, but \"{}\" is "
          "{} "
          "on {}, and \"{}\" is {} on {}; convert the model with to()",
          first_name, first.dtype(), first.device(), name, x.dtype(), x.device());
    }
    if (!autograd_meta(x).observer.expired()) {
      fail<ValueError>(
          "initialize: \"{}\" belongs to another Engine or to a DataParallel; destroy that first",
          name);
    }
    if (const DNDarray* shards = shards_of(x); shards && !shards->comm().same_ranks(comm)) {
      fail<ValueError>("initialize: \"{}\" is sharded over other ranks than the Engine's", name);
    }
  }
}

void check_optimizer(const optim::Optimizer& optimizer, bool is_supplied,
                     const nn::EngineConfig& config, const std::vector<NamedTensor>& parameters) {
  check_ownership(optimizer, parameters);
  const nn::ZeroConfig& zero = config.zero_optimization;
  if (dynamic_cast<const optim::HybridDeviceOptimizer*>(&optimizer) != nullptr && zero.stage > 0) {
    fail<ValueError>(
        "initialize: ZeRO does its own offloading; give a plain optimizer in the place of "
        "HybridDeviceOptimizer, and set offload_optimizer");
  }
  const Algorithm* algorithm = ShardedOptimizer::algorithm_of(optimizer);
  if (algorithm == nullptr && zero.stage > 0 && !config.zero_allow_untested_optimizer) {
    fail<ValueError>(
        "initialize: this optimizer is untested with ZeRO, where it sees flat shards of the "
        "parameters; if its update is elementwise, set zero_allow_untested_optimizer");
  }
  const bool is_host_optimizer =
      !is_supplied || (algorithm != nullptr && algorithm->device && algorithm->device->is_cpu());
  if (zero.offload_optimizer.enabled && !is_host_optimizer && config.zero_force_ds_cpu_optimizer) {
    fail<ValueError>(
        "initialize: offload_optimizer needs a host optimizer; make it with .device = cpu, or set "
        "zero_force_ds_cpu_optimizer to false");
  }
  if (config.bf16.bf16_master_weights_and_grads) {
    check_bf16_states(algorithm, is_supplied, is_host_optimizer, config);
  }
}

}  // namespace hearth::detail
