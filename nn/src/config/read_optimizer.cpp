// The optimizer and its schedule.

#include "base/check.hpp"
#include "config/foreign_keys.hpp"
#include "config/readers.hpp"

namespace hearth::detail {
namespace {

using namespace optim;

/// With DeepSpeed's defaults, where they differ from those of the structs.
OptimizerOptions optimizer_named(const ConfigEntry& type) {
  std::string name = type.word();
  for (const std::string_view prefix : {"fused", "deepspeedcpu", "cpu"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  if (name == "adam") return AdamOptions{.adam_w_mode = true};
  if (name == "adamw") return AdamWOptions{.weight_decay = 0};
  if (name == "adagrad") return AdagradOptions{};
  if (name == "lion") return LionOptions{};
  if (name == "sgd") return SGDOptions{};
  if (name == "lamb") {
    return LAMBOptions{.eps = 1e-8, .weight_decay = 0, .min_coeff = 0.01, .max_coeff = 10};
  }
  type.expected("Adam, AdamW, Adagrad, Lion, Lamb or SGD");
}

template <class Options>
void read_adam(ConfigBlock& params, OptimizerOptions& optimizer) {
  auto& adam = std::get<Options>(optimizer);
  params.alias("adamw_mode", "adam_w_mode");
  bool torch_adam = false;
  params.read({{"torch_adam", &torch_adam}});
  params.read(fields_of(optimizer));
  if (std::is_same_v<Options, AdamWOptions> && !adam.adam_w_mode) {
    params.require("adam_w_mode").note("has no effect, since the type is AdamW");
    adam.adam_w_mode = true;
  }
  // DeepSpeed then makes PyTorch's AdamW, which has a decay by default.
  if (const auto decay = params.take("weight_decay");
      torch_adam && adam.adam_w_mode && !(decay && decay->has_value())) {
    adam.weight_decay = AdamWOptions{}.weight_decay;
  }
}

void note_decay(const ConfigEntry& type, const AdamOptions& adam) {
  if (adam.weight_decay == 0) return;
  const char* how = adam.adam_w_mode
                        ? "decoupled, as AdamW does; adam_w_mode false adds it to the gradient"
                        : "by adding it to the gradient, since adam_w_mode is false";
  type.note(fmt::format("Adam applies weight_decay {} {}", adam.weight_decay, how));
}

nn::SchedulerOptions scheduler_named(const ConfigEntry& type) {
  for (const auto& scheduler : std::initializer_list<nn::SchedulerOptions>{
           OneCycleOptions{}, WarmupLROptions{}, WarmupDecayLROptions{}, WarmupCosineLROptions{}}) {
    if (type.word() == lower_case(type_name(scheduler))) return scheduler;
  }
  type.expected("OneCycle, WarmupLR, WarmupDecayLR or WarmupCosineLR");
}

}  // namespace

std::optional<OptimizerOptions> read_optimizer(ConfigBlock& top) {
  ConfigBlock block = top.block("optimizer");
  if (block.entry().json().items.empty()) return std::nullopt;
  const ConfigEntry type = block.require("type");
  OptimizerOptions optimizer = optimizer_named(type);
  ConfigBlock params = block.block("params");
  if (const auto limit = params.take("max_grad_norm")) {
    limit->refuse("is no option of an optimizer; use gradient_clipping at the top level");
  }
  if (const auto* adam = std::get_if<AdamOptions>(&optimizer)) {
    read_adam<AdamOptions>(params, optimizer);
    note_decay(type, *adam);
  } else if (std::holds_alternative<AdamWOptions>(optimizer)) {
    read_adam<AdamWOptions>(params, optimizer);
  } else {
    params.read(fields_of(optimizer));
  }
  params.finish(foreign_keys::optimizer_params());
  block.finish(foreign_keys::optimizer(), UnknownKeys::Noted);
  return optimizer;
}

std::optional<nn::SchedulerOptions> read_scheduler(ConfigBlock& top) {
  ConfigBlock block = top.block("scheduler");
  if (block.entry().json().items.empty()) return std::nullopt;
  nn::SchedulerOptions scheduler = scheduler_named(block.require("type"));
  ConfigBlock params = block.block("params");
  params.read(fields_of(scheduler));
  params.finish(foreign_keys::scheduler_params());
  block.finish({}, UnknownKeys::Noted);
  return scheduler;
}

}  // namespace hearth::detail
