#include "config/fields.hpp"

#include "base/check.hpp"
#include "config/json.hpp"

namespace hearth {
namespace detail {
namespace {

constexpr bool required = true;
/// Without this room, g++ 14 warns of an overflow where the vector grows.
constexpr std::size_t usual_fields = 16;

// The lists below serve several structs each, and take the members that a struct has.
#define HEARTH_FIELD(name, ...) \
  if constexpr (requires { options.name; }) fields.push_back({#name, &options.name, __VA_ARGS__})

template <class Options>
Fields optimizer_fields(Options& options) {
  Fields fields;
  fields.reserve(usual_fields);
  HEARTH_FIELD(lr);
  HEARTH_FIELD(betas, below_one);
  HEARTH_FIELD(eps);
  HEARTH_FIELD(weight_decay);
  HEARTH_FIELD(momentum);
  HEARTH_FIELD(dampening);
  HEARTH_FIELD(nesterov);
  HEARTH_FIELD(wd_after_momentum);
  HEARTH_FIELD(amsgrad);
  HEARTH_FIELD(adam_w_mode);
  HEARTH_FIELD(bias_correction);
  HEARTH_FIELD(lr_decay);
  HEARTH_FIELD(initial_accumulator_value);
  HEARTH_FIELD(adagrad_w_mode);
  HEARTH_FIELD(min_coeff);
  HEARTH_FIELD(max_coeff, {0, unbounded, true, true});
  return fields;
}

template <class Options>
Fields scheduler_fields(Options& options) {
  Fields fields;
  fields.reserve(usual_fields);
  HEARTH_FIELD(cycle_min_lr, non_negative, required);
  HEARTH_FIELD(cycle_max_lr, non_negative, required);
  HEARTH_FIELD(decay_lr_rate);
  HEARTH_FIELD(cycle_first_step_size, above_zero);
  HEARTH_FIELD(cycle_second_step_size);
  HEARTH_FIELD(cycle_first_stair_count);
  HEARTH_FIELD(cycle_second_stair_count);
  HEARTH_FIELD(decay_step_size);
  HEARTH_FIELD(cycle_momentum);
  HEARTH_FIELD(cycle_min_mom, below_one);
  HEARTH_FIELD(cycle_max_mom, below_one);
  HEARTH_FIELD(decay_mom_rate);
  HEARTH_FIELD(beta2, below_one);
  HEARTH_FIELD(total_num_steps, above_zero, required);
  HEARTH_FIELD(warmup_min_lr);
  HEARTH_FIELD(warmup_max_lr);
  HEARTH_FIELD(warmup_min_ratio, fraction);
  HEARTH_FIELD(warmup_num_steps, above_zero);
  HEARTH_FIELD(warmup_type);
  HEARTH_FIELD(cos_min_ratio, fraction);
  return fields;
}

#undef HEARTH_FIELD

template <class T>
std::vector<double> numbers_of(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) return {static_cast<double>(value)};
  return {};
}
template <class T>
std::vector<double> numbers_of(const std::optional<T>& value) {
  return value ? numbers_of(*value) : std::vector<double>{};
}
std::vector<double> numbers_of(const Betas& betas) { return {betas.begin(), betas.end()}; }
std::vector<double> numbers_of(const optim::PerGroup& rates) { return rates.values(); }

std::string list_text(const std::vector<double>& values) {
  std::string text;
  for (const double value : values) text += fmt::format("{}{}", text.empty() ? "" : ", ", value);
  return "[" + text + "]";
}

template <class T>
std::string text_of(const T& value) {
  return fmt::format("{}", value);
}
template <class T>
std::string text_of(const std::optional<T>& value) {
  return value ? text_of(*value) : "unset";
}
std::string text_of(const Betas& betas) { return list_text(numbers_of(betas)); }
std::string text_of(const optim::PerGroup& rates) {
  if (rates.is_list()) return list_text(rates.values());
  return rates.values().empty() ? "unset" : text_of(rates[0]);
}

std::string value_text(const Field& field) {
  return std::visit([](const auto* value) { return text_of(*value); }, field.target);
}

}  // namespace

Fields fields_of(nn::EngineConfig& config) {
  return {{"train_batch_size", &config.train_batch_size, above_zero},
          {"train_micro_batch_size_per_gpu", &config.train_micro_batch_size_per_gpu, above_zero},
          {"gradient_accumulation_steps", &config.gradient_accumulation_steps, above_zero},
          {"gradient_clipping", &config.gradient_clipping},
          {"communication_data_type", &config.communication_data_type},
          {"zero_allow_untested_optimizer", &config.zero_allow_untested_optimizer},
          {"zero_force_ds_cpu_optimizer", &config.zero_force_ds_cpu_optimizer}};
}

Fields data_type_fields(nn::EngineConfig& config) {
  return {{"grad_accum_dtype", &config.grad_accum_dtype}};
}

Fields fields_of(nn::Fp16Config& fp16) {
  return {{"enabled", &fp16.enabled},
          {"auto_cast", &fp16.auto_cast},
          {"loss_scale", &fp16.loss_scale},
          // The scale must fit a float32.
          {"initial_scale_power", &fp16.initial_scale_power, {0, 127, true, true}},
          {"loss_scale_window", &fp16.loss_scale_window, above_zero},
          {"hysteresis", &fp16.hysteresis},
          {"consecutive_hysteresis", &fp16.consecutive_hysteresis},
          {"min_loss_scale", &fp16.min_loss_scale}};
}

Fields fields_of(nn::Bf16Config& bf16) {
  return {{"enabled", &bf16.enabled},
          {"bf16_master_weights_and_grads", &bf16.bf16_master_weights_and_grads},
          {"bf16_optimizer_states", &bf16.bf16_optimizer_states},
          {"check_grad_overflow", &bf16.check_grad_overflow}};
}

Fields fields_of(nn::ZeroConfig& zero) {
  return {{"stage", &zero.stage, {0, 3, true, true}},
          {"contiguous_gradients", &zero.contiguous_gradients},
          {"reduce_scatter", &zero.reduce_scatter},
          {"overlap_comm", &zero.overlap_comm},
          {"reduce_bucket_size", &zero.reduce_bucket_size},
          {"allgather_bucket_size", &zero.allgather_bucket_size},
          {"stage3_prefetch_bucket_size", &zero.stage3_prefetch_bucket_size},
          {"stage3_param_persistence_threshold", &zero.stage3_param_persistence_threshold},
          {"stage3_max_live_parameters", &zero.stage3_max_live_parameters}};
}

Fields fields_of(optim::OptimizerOptions& optimizer) {
  return std::visit([](auto& options) { return optimizer_fields(options); }, optimizer);
}

Fields fields_of(nn::SchedulerOptions& scheduler) {
  return std::visit([](auto& options) { return scheduler_fields(options); }, scheduler);
}

void for_each_field(nn::EngineConfig config,
                    const std::function<void(const std::string&, const Field&)>& visit) {
  const auto block = [&](const std::string& path, const Fields& fields) {
    for (const Field& field : fields) visit(key_path(path, field.name), field);
  };
  block("", fields_of(config));
  block("data_types", data_type_fields(config));
  block("fp16", fields_of(config.fp16));
  block("bf16", fields_of(config.bf16));
  block("zero_optimization", fields_of(config.zero_optimization));
  if (config.optimizer) block("optimizer.params", fields_of(*config.optimizer));
  if (config.scheduler) block("scheduler.params", fields_of(*config.scheduler));
}

const char* type_name(const optim::OptimizerOptions& optimizer) {
  static constexpr std::array names{"SGD", "Adam", "AdamW", "Adagrad", "Lion", "Lamb"};
  static_assert(names.size() == std::variant_size_v<optim::OptimizerOptions>);
  return names[optimizer.index()];
}

const char* type_name(const nn::SchedulerOptions& scheduler) {
  static constexpr std::array names{"OneCycle", "WarmupLR", "WarmupDecayLR", "WarmupCosineLR"};
  static_assert(names.size() == std::variant_size_v<nn::SchedulerOptions>);
  return names[scheduler.index()];
}

std::vector<double> numbers_in(const Field& field) {
  return std::visit([](const auto* value) { return numbers_of(*value); }, field.target);
}

}  // namespace detail

std::string nn::to_string(const EngineConfig& config) {
  std::string text;
  const auto line = [&](const std::string& path, const auto& value) {
    text += fmt::format("{} = {}\n", path, detail::text_of(value));
  };
  // The types come first, since they decide which lines follow.
  line("optimizer.type", config.optimizer ? detail::type_name(*config.optimizer) : "unset");
  line("scheduler.type", config.scheduler ? detail::type_name(*config.scheduler) : "unset");
  detail::for_each_field(config, [&](const std::string& path, const detail::Field& field) {
    line(path, detail::value_text(field));
  });
  if (config.optimizer) {
    std::visit(
        [&](const auto& options) {
          line("optimizer.params.master_weights", options.master_weights);
          line("optimizer.params.state_dtype", options.state_dtype);
        },
        *config.optimizer);
  }
  const auto offload = [&](const std::string& path, const OffloadConfig& settings) {
    line(path + ".device", settings.enabled ? "cpu" : "none");
    line(path + ".pin_memory", settings.pin_memory);
  };
  offload("zero_optimization.offload_optimizer", config.zero_optimization.offload_optimizer);
  offload("zero_optimization.offload_param", config.zero_optimization.offload_param);
  return text;
}

}  // namespace hearth
