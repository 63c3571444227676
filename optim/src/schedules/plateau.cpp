#include <algorithm>

#include "schedules/schedule_tools.hpp"

namespace hearth::optim {

using namespace detail;

DetectMetricPlateau::DetectMetricPlateau(DetectMetricPlateauOptions options)
    : DetectMetricPlateau("DetectMetricPlateau", std::move(options)) {}

DetectMetricPlateau::DetectMetricPlateau(const char* owner, DetectMetricPlateauOptions options)
    : options_(std::move(options)) {
  const ScheduleCheck check{owner};
  check.choice("mode", options_.mode, {"min", "max"});
  check.choice("threshold_mode", options_.threshold_mode, {"rel", "abs"});
  check("patience", static_cast<double>(options_.patience));
  check("threshold", options_.threshold);
  check("cooldown", static_cast<double>(options_.cooldown));
  reset();
}

void DetectMetricPlateau::reset() {
  best_ = options_.mode == "min" ? unbounded : -unbounded;
  bad_epochs_ = cooldown_left_ = 0;
}

bool DetectMetricPlateau::is_better(double metric) const {
  const bool falls = options_.mode == "min";
  if (best_ == (falls ? unbounded : -unbounded)) return !std::isnan(metric);
  const double margin =
      options_.threshold * (options_.threshold_mode == "rel" ? std::abs(best_) : 1);
  return falls ? metric < best_ - margin : metric > best_ + margin;
}

bool DetectMetricPlateau::step(double metric) { return count(metric, is_better(metric)); }

bool DetectMetricPlateau::count(double metric, bool better) {
  if (better) best_ = metric;
  bad_epochs_ = better || cooldown_left_ > 0 ? 0 : bad_epochs_ + 1;
  if (cooldown_left_ > 0) --cooldown_left_;
  if (bad_epochs_ <= options_.patience) return false;
  cooldown_left_ = options_.cooldown;
  bad_epochs_ = 0;
  return true;
}

StateDict DetectMetricPlateau::state_dict() const {
  StateDict state;
  state.set("best", Scalar(best_));
  state.set("num_bad_epochs", Scalar(bad_epochs_));
  state.set("cooldown_counter", Scalar(cooldown_left_));
  return state;
}

void DetectMetricPlateau::load_state_dict(const StateDict& state) {
  const auto best = state.scalar("best").to<double>();
  const auto bad_epochs = state.scalar("num_bad_epochs").to<Index>();
  const auto cooldown_left = state.scalar("cooldown_counter").to<Index>();
  const ScheduleCheck check{"load_state_dict"};
  check("best", best, {-unbounded, unbounded, true, true});
  check("num_bad_epochs", static_cast<double>(bad_epochs), saved_count);
  check("cooldown_counter", static_cast<double>(cooldown_left), saved_count);
  cooldown_left_ = cooldown_left;
  best_ = best;
  bad_epochs_ = bad_epochs;
}

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options)
    : optimizer_(optimizer),
      options_(options),
      plateau_("ReduceLROnPlateau", {options.mode, options.patience, options.threshold,
                                     options.threshold_mode, options.cooldown}) {
  const ScheduleCheck check{"ReduceLROnPlateau"};
  check("factor", options.factor, below_one);
  check("eps", options.eps);
  check.per_group("min_lr", options.min_lr, optimizer);
}

void ReduceLROnPlateau::step(double metric) {
  ScheduleCheck{"ReduceLROnPlateau"}.per_group("min_lr", options_.min_lr, optimizer_);
  // PyTorch's bar, which unlike the detector's lies on the wrong side of a negative best.
  const bool falls = options_.mode == "min";
  const double margin = falls ? -options_.threshold : options_.threshold;
  const double best = plateau_.best();
  const double bar = options_.threshold_mode == "rel" ? best * (1 + margin) : best + margin;
  if (!plateau_.count(metric, falls ? metric < bar : metric > bar)) return;

  std::size_t number = 0;
  for (ParamGroup& group : optimizer_.param_groups()) {
    const double lowered = std::max(group.at("lr") * options_.factor, options_.min_lr[number++]);
    if (group.at("lr") - lowered > options_.eps) group.at("lr") = lowered;
  }
}

std::vector<double> ReduceLROnPlateau::get_last_lr() const { return rates_of(optimizer_); }

StateDict ReduceLROnPlateau::state_dict() const {
  StateDict state = plateau_.state_dict();
  save_scheduled_options(optimizer_, state);
  return state;
}

void ReduceLROnPlateau::load_state_dict(const StateDict& state) {
  DetectMetricPlateau plateau = plateau_;
  plateau.load_state_dict(state);
  load_scheduled_options(optimizer_, state);
  plateau_ = plateau;
}

}  // namespace hearth::optim
