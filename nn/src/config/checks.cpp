#include "config/checks.hpp"

#include "base/check.hpp"
#include "config/fields.hpp"
#include "config/json.hpp"

namespace hearth {
namespace detail {
namespace {

struct Checker {
  void refuse_if(bool wrong, const std::string& path, const std::string& cause) const {
    if (wrong) fail<ValueError>("{}: {} {}", locate(path), path, cause);
  }

  void check_field(const std::string& path, const Field& field) const {
    const std::vector<double> numbers = numbers_in(field);
    const std::string place = locate(path);
    for (const double number : numbers) {
      check_option(place.c_str(), path.c_str(), number, field.range);
    }
    if (const auto* rates = std::get_if<optim::PerGroup*>(&field.target)) {
      refuse_if((*rates)->is_list() && numbers.empty(), path, "is an empty list");
      refuse_if(field.required && numbers.empty(), path, "must be given");
    }
    if (const auto* dtype = std::get_if<std::optional<DType>*>(&field.target)) {
      const DType given = (*dtype)->value_or(float32);
      refuse_if(given != float16 && given != bfloat16 && given != float32, path,
                fmt::format("must be fp16, bf16 or fp32, not {}", given));
    }
  }

  void check_precision(const nn::EngineConfig& config) const {
    const nn::Bf16Config& bf16 = config.bf16;
    refuse_if(config.fp16.enabled && bf16.enabled, "bf16.enabled",
              "and fp16.enabled are both true; choose one");
    for (const auto& [path, is_on] :
         {std::pair{"bf16.bf16_master_weights_and_grads", bf16.bf16_master_weights_and_grads},
          std::pair{"bf16.bf16_optimizer_states", bf16.bf16_optimizer_states}}) {
      refuse_if(is_on && !bf16.enabled, path, "needs bf16.enabled");
      refuse_if(is_on && config.zero_optimization.stage == 0, path,
                "needs zero_optimization.stage 1, 2 or 3");
    }
    refuse_if(bf16.bf16_optimizer_states && !bf16.bf16_master_weights_and_grads,
              "bf16.bf16_optimizer_states", "needs bf16.bf16_master_weights_and_grads");
  }

  void check_optimizer(const optim::OptimizerOptions& optimizer) const {
    if (const auto* sgd = std::get_if<optim::SGDOptions>(&optimizer)) {
      refuse_if(sgd->nesterov && (sgd->momentum == 0 || sgd->dampening != 0),
                "optimizer.params.nesterov", "needs momentum above 0 and dampening 0");
    }
    if (const auto* lamb = std::get_if<optim::LAMBOptions>(&optimizer)) {
      refuse_if(lamb->max_coeff < lamb->min_coeff, "optimizer.params.max_coeff",
                fmt::format("is {}, below min_coeff, {}", lamb->max_coeff, lamb->min_coeff));
    }
  }

  template <class Options>
  void check_scheduler(const Options& options) const {
    if constexpr (requires { options.warmup_type; }) {
      const std::string& type = options.warmup_type;
      refuse_if(type != "log" && type != "linear", "scheduler.params.warmup_type",
                fmt::format(R"(must be "log" or "linear", not "{}")", printable(type)));
    }
  }

  const Locator& locate;
};

void fill_batch_sizes(nn::EngineConfig& config, Index ranks) {
  auto& total = config.train_batch_size;
  auto& micro = config.train_micro_batch_size_per_gpu;
  auto& steps = config.gradient_accumulation_steps;
  if (!total && !micro) {
    fail<ValueError>("EngineConfig: give train_batch_size or train_micro_batch_size_per_gpu");
  }
  if (!steps && !(total && micro)) steps = 1;
  const auto factor = [](const char* name, std::optional<Index> value) {
    return value ? fmt::format("{} {} * ", name, *value) : "";
  };
  const std::string factors =
      fmt::format("{}{}{} rank{}", factor("train_micro_batch_size_per_gpu", micro),
                  factor("gradient_accumulation_steps", steps), ranks, ranks == 1 ? "" : "s");
  Index product = 0;
  if (__builtin_mul_overflow(micro.value_or(1), steps.value_or(1), &product) ||
      __builtin_mul_overflow(product, ranks, &product)) {
    fail<ValueError>("EngineConfig: {} is too large a batch", factors);
  }
  if (!total) total = product;
  const bool all_given = micro && steps;
  if (all_given ? *total != product : *total % product != 0) {
    fail<ValueError>("EngineConfig: train_batch_size {} must be {} {}", *total,
                     all_given ? "equal to" : "a multiple of", factors);
  }
  if (!all_given) (micro ? steps : micro) = *total / product;
}

}  // namespace

void check_settings(const nn::EngineConfig& config, const Locator& locate) {
  const Checker checker{locate};
  for_each_field(config, [&](const std::string& path, const Field& field) {
    checker.check_field(path, field);
  });
  checker.check_precision(config);
  const nn::ZeroConfig& zero = config.zero_optimization;
  checker.refuse_if(zero.offload_param.enabled && zero.stage < 3, "zero_optimization.offload_param",
                    fmt::format("needs stage 3, not {}; remove it or raise the stage", zero.stage));
  if (config.optimizer) checker.check_optimizer(*config.optimizer);
  if (config.scheduler) {
    std::visit([&](const auto& options) { checker.check_scheduler(options); }, *config.scheduler);
  }
}

}  // namespace detail

nn::EngineConfig nn::EngineConfig::resolved(int ranks) const {
  detail::check_option("EngineConfig", "the number of ranks", ranks, detail::above_zero);
  detail::check_settings(*this, [](const std::string& /*path*/) { return "EngineConfig"; });
  EngineConfig result = *this;
  detail::fill_batch_sizes(result, ranks);
  if (zero_optimization.stage == 0 && zero_optimization.offload_optimizer.enabled) {
    result.zero_optimization.offload_optimizer.enabled = false;
    result.notes.emplace_back("zero_optimization.offload_optimizer has no effect at stage 0");
  }
  return result;
}

}  // namespace hearth
