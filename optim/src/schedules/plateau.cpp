#include <algorithm>

#include "schedules/schedule_tools.hpp"

namespace hearth::optim {

using namespace detail;

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options)
    : optimizer_(optimizer),
      options_(options),
      best_(options.mode == "min" ? unbounded : -unbounded) {
  const ScheduleCheck check{"ReduceLROnPlateau"};
  check.choice("mode", options.mode, {"min", "max"});
  check.choice("threshold_mode", options.threshold_mode, {"rel", "abs"});
  check("factor", options.factor, below_one);
  check("patience", options.patience);
  check("threshold", options.threshold);
  check("cooldown", options.cooldown);
  check("eps", options.eps);
  check.per_group("min_lr", options.min_lr, optimizer);
}

void ReduceLROnPlateau::step(double metric) {
  ScheduleCheck{"ReduceLROnPlateau"}.per_group("min_lr", options_.min_lr, optimizer_);
  const bool falls = options_.mode == "min";
  const double margin = falls ? -options_.threshold : options_.threshold;
  const double bar = options_.threshold_mode == "rel" ? best_ * (1 + margin) : best_ + margin;
  if (falls ? metric < bar : metric > bar) {
    best_ = metric;
    bad_epochs_ = 0;
  } else {
    ++bad_epochs_;
  }
  if (cooldown_left_ > 0) {
    --cooldown_left_;
    bad_epochs_ = 0;
  }
  if (bad_epochs_ <= options_.patience) return;

  std::size_t number = 0;
  for (ParamGroup& group : optimizer_.param_groups()) {
    const double lowered = std::max(group.at("lr") * options_.factor, options_.min_lr[number++]);
    if (group.at("lr") - lowered > options_.eps) group.at("lr") = lowered;
  }
  cooldown_left_ = options_.cooldown;
  bad_epochs_ = 0;
}

std::vector<double> ReduceLROnPlateau::get_last_lr() const { return rates_of(optimizer_); }

StateDict ReduceLROnPlateau::state_dict() const {
  StateDict state;
  state.set("best", Scalar(best_));
  state.set("num_bad_epochs", Scalar(bad_epochs_));
  state.set("cooldown_counter", Scalar(cooldown_left_));
  save_scheduled_options(optimizer_, state);
  return state;
}

void ReduceLROnPlateau::load_state_dict(const StateDict& state) {
  const auto best = state.scalar("best").to<double>();
  const auto bad_epochs = state.scalar("num_bad_epochs").to<Index>();
  const auto cooldown_left = state.scalar("cooldown_counter").to<Index>();
  load_scheduled_options(optimizer_, state);
  best_ = best;
  bad_epochs_ = bad_epochs;
  cooldown_left_ = cooldown_left;
}

}  // namespace hearth::optim
