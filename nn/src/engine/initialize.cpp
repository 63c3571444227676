// Puts an Engine's parts together.

#include <algorithm>
#include <cmath>

#include "autograd/recomputation.hpp"
#include "base/check.hpp"
#include "base/dispatch.hpp"
#include "engine/refusals.hpp"
#include "engine/state.hpp"
#include "parallel/local_statistics.hpp"
#include "state/replicas.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

template <class Made, class Options, class Base, class Chosen, class Subject>
void make_if_chosen(std::unique_ptr<Base>& result, const Chosen& chosen, Subject& subject) {
  if (const auto* options = std::get_if<Options>(&chosen)) {
    result = std::make_unique<Made>(subject, *options);
  }
}

std::unique_ptr<optim::Optimizer> make_optimizer(const optim::OptimizerOptions& chosen,
                                                 const std::vector<optim::ParamGroup>& groups) {
  using namespace optim;
  std::unique_ptr<Optimizer> made;
  make_if_chosen<SGD, SGDOptions>(made, chosen, groups);
  make_if_chosen<Adam, AdamOptions>(made, chosen, groups);
  make_if_chosen<AdamW, AdamWOptions>(made, chosen, groups);
  make_if_chosen<Adagrad, AdagradOptions>(made, chosen, groups);
  make_if_chosen<Lion, LionOptions>(made, chosen, groups);
  make_if_chosen<LAMB, LAMBOptions>(made, chosen, groups);
  return made;
}

std::unique_ptr<optim::LRScheduler> make_scheduler(const SchedulerOptions& chosen,
                                                   optim::Optimizer& optimizer) {
  using namespace optim;
  std::unique_ptr<LRScheduler> made;
  make_if_chosen<OneCycle, OneCycleOptions>(made, chosen, optimizer);
  make_if_chosen<WarmupLR, WarmupLROptions>(made, chosen, optimizer);
  make_if_chosen<WarmupDecayLR, WarmupDecayLROptions>(made, chosen, optimizer);
  make_if_chosen<WarmupCosineLR, WarmupCosineLROptions>(made, chosen, optimizer);
  return made;
}

void choose_optimizer(EngineState& engine, const EngineOptions& options) {
  const bool is_supplied = options.optimizer != nullptr;
  if (!options.param_groups.empty() && (is_supplied || !engine.config.optimizer)) {
    fail<ValueError>(
        "initialize: param_groups are for the configuration's optimizer, which is not used");
  }
  if (options.lr_scheduler != nullptr && &options.lr_scheduler->optimizer() != options.optimizer) {
    fail<ValueError>("initialize: the lr_scheduler is not that of the optimizer given beside it");
  }
  engine.optimizer = options.optimizer;
  if (!is_supplied && engine.config.optimizer) {
    engine.own_optimizer = make_optimizer(
        *engine.config.optimizer, options.param_groups.empty()
                                      ? std::vector<optim::ParamGroup>{{engine.module.parameters()}}
                                      : options.param_groups);
    engine.optimizer = engine.own_optimizer.get();
  }
  if (engine.optimizer == nullptr) return;
  check_optimizer(*engine.optimizer, is_supplied, engine.config, engine.module.named_parameters());
}

/// What the ranks' optimizers must agree on, as they update parts of one model.
std::string describe_groups(const EngineState& engine, const std::vector<NamedTensor>& parameters) {
  if (engine.optimizer == nullptr) return "no optimizer\n";
  std::map<const void*, const std::string*> names;
  for (const auto& [name, x] : parameters) names[&impl(x)] = &name;
  std::string text;
  for (const optim::ParamGroup& group : engine.optimizer->param_groups()) {
    for (const auto& [option, value] : group.options) {
      text += fmt::format("a parameter group with {} {}\n", option, value);
    }
    for (const Tensor& x : group.params)
      text += fmt::format("\"{}\" in that group\n", *names[&impl(x)]);
  }
  return text;
}

/// The number of the first module that has each parameter.
std::vector<int> layers_of(Module& module, const std::vector<NamedTensor>& parameters) {
  std::map<const void*, int> owners;
  int number = 0;
  for (const Module* layer : module.modules()) {
    for (const Tensor& x : layer->own_parameters()) owners.try_emplace(&impl(x), number);
    ++number;
  }
  std::vector<int> layers;
  layers.reserve(parameters.size());
  for (const auto& [name, x] : parameters) layers.push_back(owners.at(&impl(x)));
  return layers;
}

ShardedWeights::Options weight_options(const EngineConfig& config, const Tensor& parameter,
                                       bool trains) {
  const ZeroConfig& zero = config.zero_optimization;
  DType dtype = parameter.dtype();
  if (config.fp16.enabled) dtype = float16;
  if (config.bf16.enabled) dtype = bfloat16;
  const bool widens = trains && !config.bf16.bf16_master_weights_and_grads;
  return {.dtype = dtype,
          .device = parameter.device(),
          .master_dtype = widens ? compute_dtype(dtype) : dtype,
          .master_device = zero.offload_optimizer.enabled ? cpu : parameter.device(),
          .offloads = zero.offload_param.enabled,
          .pins_weights = zero.offload_param.pin_memory,
          .pins_masters = zero.offload_optimizer.pin_memory};
}

ShardedGradients::Options gradient_options(const EngineState& engine) {
  const EngineConfig& config = engine.config;
  const ZeroConfig& zero = config.zero_optimization;
  const ShardedWeights::Options& weights = engine.weights->options();
  const bool adds_up_sums = zero.stage >= 2 && engine.accumulation_steps() > 1;
  return {.dtype = weights.dtype,
          .device = weights.device,
          .frees_buckets = zero.stage >= 2,
          .contiguous = zero.contiguous_gradients,
          .scatters = zero.stage > 0 && zero.reduce_scatter,
          .overlaps = zero.overlap_comm,
          .wire = config.communication_data_type.value_or(weights.dtype),
          .sum_dtype =
              config.grad_accum_dtype.value_or(adds_up_sums ? weights.master_dtype : weights.dtype),
          .sum_device = weights.master_device,
          .pins_sums = weights.pins_masters};
}

std::optional<DType> state_dtype_for(const Bf16Config& bf16) {
  if (!bf16.bf16_master_weights_and_grads) return std::nullopt;
  return bf16.bf16_optimizer_states ? bfloat16 : float32;
}

DynamicLossScale::Options scale_options(const Fp16Config& fp16) {
  constexpr double least_float16 = 0x1p-24;
  return {.initial = std::ldexp(1.0, fp16.initial_scale_power),
          .least = std::max(fp16.min_loss_scale, least_float16),
          .window = fp16.loss_scale_window,
          .hysteresis = fp16.hysteresis,
          .consecutive_hysteresis = fp16.consecutive_hysteresis};
}

void shard(EngineState& engine, const std::vector<NamedTensor>& parameters) {
  const EngineConfig& config = engine.config;
  const ZeroConfig& zero = config.zero_optimization;
  const Communicator traffic = engine.comm.duplicate();
  engine.layout = std::make_unique<ShardLayout>(
      parameters, layers_of(engine.module, parameters), engine.comm,
      ShardLayout::Options{zero.stage,
                           std::min(zero.reduce_bucket_size, zero.allgather_bucket_size),
                           zero.stage3_param_persistence_threshold});
  engine.weights = std::make_unique<ShardedWeights>(
      *engine.layout, traffic,
      weight_options(config, parameters[0].tensor, engine.optimizer != nullptr));
  if (config.fp16.enabled || config.bf16.enabled) engine.module.to(engine.weights->options().dtype);
  if (engine.layout->has_layers()) {
    engine.gatherer = std::make_shared<LayerGatherer>(
        *engine.layout, *engine.weights,
        LayerGatherer::Options{zero.overlap_comm ? zero.stage3_prefetch_bucket_size : 0,
                               zero.stage3_max_live_parameters});
  }

  const ShardedGradients::Options gradients = gradient_options(engine);
  engine.gradients = std::make_shared<ShardedGradients>(*engine.layout, traffic, gradients);
  engine.reduces_every_pass = gradients.frees_buckets || gradients.sum_dtype != gradients.dtype;
  engine.reducer = std::make_shared<GradientReducer>(engine.module.parameters(), traffic,
                                                     zero.overlap_comm, engine.gradients);
  engine.reducer->observe(true);
  engine.reducer->follow_first_rank(local_statistics(engine.module));
  if (engine.optimizer == nullptr) return;
  engine.updater = std::make_unique<ShardedOptimizer>(
      *engine.optimizer, *engine.layout, *engine.weights, traffic, state_dtype_for(config.bf16));
}

// On the modules, so that calling them directly is right too.
void add_hooks(EngineState& engine) {
  engine.rank_weight = detail::RankWeight::shared_with(engine.module);
  engine.hooks.push_back(engine.module.register_forward_pre_hook(
      [&engine](Module& /*module*/, const Module::Tensors& inputs) {
        if (Recomputation::is_repeating()) return;
        if (engine.gatherer) {
          Recomputation::forget_loans(*engine.gatherer);
          engine.gatherer->start_forward();
        }
        if (!is_grad_enabled()) return;
        const bool has_batch = !inputs.empty() && inputs[0].ndim() > 0;
        const double weight = has_batch ? static_cast<double>(inputs[0].shape(0)) : 1;
        engine.reducer->start_batch(weight);
        engine.rank_weight->start_batch(weight);
      }));
  if (!engine.gatherer) return;
  for (Module* layer : engine.module.modules())
    engine.gather_around(*layer, layer->own_parameters());
  engine.hooks.push_back(engine.module.register_forward_hook(
      [&engine](Module&, const Module::Tensors&, Module::Tensors&) {
        if (!Recomputation::is_repeating()) engine.gatherer->end_forward();
      }));
}

}  // namespace

Engine initialize(Module& module, const EngineConfig& config, const EngineOptions& options) {
  const Communicator& comm = options.comm;
  const std::vector<NamedTensor> parameters = module.named_parameters();
  std::unique_ptr<EngineState> engine;
  comm.fail_together([&] {
    engine = std::make_unique<EngineState>(module, config.resolved(comm.size()), comm);
    check_model(parameters, comm);
    choose_optimizer(*engine, options);
  });
  std::vector<NamedTensor> tensors = parameters;
  for (NamedTensor& buffer : module.named_buffers()) tensors.push_back(std::move(buffer));
  const std::string settings =
      fmt::format("\n{}{}", to_string(engine->config), describe_groups(*engine, parameters));
  check_alike("initialize", tensors, settings, comm);

  engine->scheduler = options.lr_scheduler;
  if (engine->scheduler == nullptr && engine->optimizer != nullptr && config.scheduler) {
    engine->own_scheduler = make_scheduler(*config.scheduler, *engine->optimizer);
    engine->scheduler = engine->own_scheduler.get();
  }
  if (config.fp16.enabled && config.fp16.loss_scale == 0) {
    engine->dynamic_scale.emplace(scale_options(config.fp16));
  }
  if (comm.rank() == 0)
    std::for_each(engine->config.notes.begin(), engine->config.notes.end(), warn);

  copy_from_first_rank(tensors, comm);
  shard(*engine, parameters);
  add_hooks(*engine);
  engine->prepare_micro_batch();
  return Engine(std::move(engine));
}

Engine initialize(Module& module, const EngineConfig& config, optim::Optimizer& optimizer) {
  return initialize(module, config, {.optimizer = &optimizer});
}

}  // namespace hearth::nn
