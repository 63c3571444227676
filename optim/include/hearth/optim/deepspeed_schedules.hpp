#pragma once

// DeepSpeed's schedules, with its names, defaults and values. They count optimizer steps.

#include <hearth/optim/lr_scheduler.hpp>

namespace hearth::optim {

struct OneCycleOptions {
  PerGroup cycle_min_lr = {};  ///< Both must be given.
  PerGroup cycle_max_lr = {};
  double decay_lr_rate = 0;
  Index cycle_first_step_size = 2000;
  std::optional<Index> cycle_second_step_size = std::nullopt;
  Index cycle_first_stair_count = 0;
  std::optional<Index> cycle_second_stair_count = std::nullopt;
  Index decay_step_size = 0;
  bool cycle_momentum = true;  ///< Moves "beta1", in optimizers that have it.
  double cycle_min_mom = 0.8;
  double cycle_max_mom = 0.9;
  double decay_mom_rate = 0;
  /// DeepSpeed sets "beta2" to this while it cycles "beta1". Without one, "beta2" is kept.
  std::optional<double> beta2 = 0.99;
};
struct OneCycle : detail::FormulaSchedule {
  OneCycle(Optimizer& optimizer, const OneCycleOptions& options);
};

struct WarmupLROptions {
  PerGroup warmup_min_lr = 0.0;
  PerGroup warmup_max_lr = {};  ///< By default the group's rate.
  Index warmup_num_steps = 1000;
  std::string warmup_type = "log";  ///< Or "linear".
};
/// Rises, and then stays.
struct WarmupLR : detail::FormulaSchedule {
  explicit WarmupLR(Optimizer& optimizer, const WarmupLROptions& options = {});
};

struct WarmupDecayLROptions {
  Index total_num_steps = 0;  ///< It must be given.
  PerGroup warmup_min_lr = 0.0;
  PerGroup warmup_max_lr = {};  ///< By default the group's rate, where DeepSpeed takes 1e-3.
  Index warmup_num_steps = 1000;
  std::string warmup_type = "log";
};
/// Rises, and then falls back in a line.
struct WarmupDecayLR : detail::FormulaSchedule {
  WarmupDecayLR(Optimizer& optimizer, const WarmupDecayLROptions& options);
};

struct WarmupCosineLROptions {
  Index total_num_steps = 0;  ///< It must be given.
  double warmup_min_ratio = 0;
  Index warmup_num_steps = 1000;
  double cos_min_ratio = 1e-4;
  std::string warmup_type = "log";
};
/// Rises to the group's rate, and then falls along a cosine.
struct WarmupCosineLR : detail::FormulaSchedule {
  WarmupCosineLR(Optimizer& optimizer, const WarmupCosineLROptions& options);
};

}  // namespace hearth::optim
