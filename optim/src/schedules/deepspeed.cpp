#include <algorithm>
#include <hearth/optim/deepspeed_schedules.hpp>

#include "schedules/schedule_tools.hpp"

namespace hearth::optim {
namespace {

using namespace detail;

/// Floored in integers, so that no stair starts a step late.
double on_stairs(Index part, Index whole, Index stairs) {
  return stairs > 0 ? ratio(part * stairs / whole, stairs) : ratio(part, whole);
}

ScheduleFormula formula_of(const Optimizer& optimizer, const OneCycleOptions& o) {
  const ScheduleCheck check{"OneCycle"};
  const Index up = o.cycle_first_step_size;
  const Index down = o.cycle_second_step_size.value_or(up);
  const Index stairs_down = o.cycle_second_stair_count.value_or(o.cycle_first_stair_count);
  check.per_group("cycle_min_lr", o.cycle_min_lr, optimizer);
  check.per_group("cycle_max_lr", o.cycle_max_lr, optimizer);
  check("cycle_first_step_size", up, above_zero);
  check("cycle_second_step_size", down);
  check("cycle_first_stair_count", o.cycle_first_stair_count);
  check("cycle_second_stair_count", stairs_down);
  check("decay_step_size", o.decay_step_size);
  check("decay_lr_rate", o.decay_lr_rate);
  check("decay_mom_rate", o.decay_mom_rate);
  check("cycle_min_mom", o.cycle_min_mom, below_one);
  check("cycle_max_mom", o.cycle_max_mom, below_one);
  check("beta2", o.beta2.value_or(0), below_one);
  return [=](ParamGroup& group, std::size_t number, Index step) {
    const Index period = up + down;
    double momentum = 0;
    if (step <= period) {
      const Index within = step % period;
      const double height = within <= up ? on_stairs(within, up, o.cycle_first_stair_count)
                                         : on_stairs(period - within, down, stairs_down);
      group.at("lr") = along_line(o.cycle_min_lr[number], o.cycle_max_lr[number], height);
      momentum = step == 0 ? o.cycle_min_mom : along_line(o.cycle_max_mom, o.cycle_min_mom, height);
    } else {
      const double decays = o.decay_step_size > 0 ? ratio(step - period, o.decay_step_size) : 0;
      group.at("lr") = o.cycle_min_lr[number] / (1 + o.decay_lr_rate * decays);
      momentum = o.cycle_max_mom * (1 + o.decay_mom_rate * decays);
    }
    if (!o.cycle_momentum || !group.options.contains("beta1")) return;
    group.at("beta1") = momentum;
    if (o.beta2) group.at("beta2") = *o.beta2;
  };
}

class Warmup {
 public:
  template <class Options>
  Warmup(const ScheduleCheck& check, const Options& o)
      : length_(std::max<Index>(o.warmup_num_steps, 2)),
        is_log_(check.choice("warmup_type", o.warmup_type, {"log", "linear"}) == 0) {
    check("warmup_num_steps", o.warmup_num_steps, above_zero);
    if constexpr (requires { o.total_num_steps; }) {
      check("total_num_steps", o.total_num_steps, above_zero);
      total_ = o.total_num_steps;
    }
  }

  bool is_over(Index step) const { return step > length_; }

  /// From 0 to 1. It lags a step, so the first two updates both take the lowest rate.
  double level(Index step) const {
    if (step == 0 || is_over(step)) return step == 0 ? 0 : 1;
    return is_log_ ? std::log(step) / std::log(length_) : ratio(step - 1, length_);
  }

  double share_left(Index step) const {
    return std::max(ratio(total_ - step + 1, decay_length()), 0.0);
  }
  double share_done(Index step) const {
    return std::min(ratio(step - length_, decay_length()), 1.0);
  }

 private:
  Index decay_length() const { return std::max<Index>(total_ - length_, 1); }

  Index length_;
  bool is_log_;
  Index total_ = 0;
};

template <class Options>
ScheduleFormula between_rates(const char* name, const Optimizer& optimizer, const Options& o,
                              bool decays) {
  const ScheduleCheck check{name};
  const Warmup warmup(check, o);
  const bool has_peak = o.warmup_max_lr.is_list() || !o.warmup_max_lr.values().empty();
  check.per_group("warmup_min_lr", o.warmup_min_lr, optimizer);
  if (has_peak) check.per_group("warmup_max_lr", o.warmup_max_lr, optimizer);
  return [=](ParamGroup& group, std::size_t number, Index step) {
    group.at("lr") = along_line(
        o.warmup_min_lr[number], has_peak ? o.warmup_max_lr[number] : group.at("initial_lr"),
        decays && warmup.is_over(step) ? warmup.share_left(step) : warmup.level(step));
  };
}

ScheduleFormula formula_of(const WarmupCosineLROptions& o) {
  const ScheduleCheck check{"WarmupCosineLR"};
  const Warmup warmup(check, o);
  check("warmup_min_ratio", o.warmup_min_ratio, fraction);
  check("cos_min_ratio", o.cos_min_ratio, fraction);
  return [=](ParamGroup& group, std::size_t /*number*/, Index step) {
    const double share = warmup.is_over(step)
                             ? along_cosine(1, o.cos_min_ratio, warmup.share_done(step))
                             : along_line(o.warmup_min_ratio, 1, warmup.level(step));
    group.at("lr") = step == 0 ? 0 : group.at("initial_lr") * share;
  };
}

}  // namespace

OneCycle::OneCycle(Optimizer& optimizer, const OneCycleOptions& options)
    : FormulaSchedule(optimizer, formula_of(optimizer, options)) {}

WarmupLR::WarmupLR(Optimizer& optimizer, const WarmupLROptions& options)
    : FormulaSchedule(optimizer, between_rates("WarmupLR", optimizer, options, false)) {}

WarmupDecayLR::WarmupDecayLR(Optimizer& optimizer, const WarmupDecayLROptions& options)
    : FormulaSchedule(optimizer, between_rates("WarmupDecayLR", optimizer, options, true)) {}

WarmupCosineLR::WarmupCosineLR(Optimizer& optimizer, const WarmupCosineLROptions& options)
    : FormulaSchedule(optimizer, formula_of(options)) {}

}  // namespace hearth::optim
