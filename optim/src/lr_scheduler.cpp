#include <cmath>
#include <hearth/optim/lr_scheduler.hpp>
#include <numbers>

#include "base/check.hpp"

namespace hearth::optim {

void LRScheduler::apply() {
  for (ParamGroup& group : optimizer_.param_groups()) {
    const double initial = group.options.try_emplace("initial_lr", group.at("lr")).first->second;
    group.at("lr") = lr_at(last_epoch_, initial);
  }
}

void LRScheduler::step() {
  ++last_epoch_;
  apply();
}

std::vector<double> LRScheduler::get_last_lr() const {
  std::vector<double> rates;
  for (const ParamGroup& group : optimizer_.param_groups()) rates.push_back(group.at("lr"));
  return rates;
}

StateDict LRScheduler::state_dict() const {
  StateDict state;
  state.set("last_epoch", Scalar(last_epoch_));
  return state;
}

void LRScheduler::load_state_dict(const StateDict& state) {
  last_epoch_ = state.scalar("last_epoch").to<Index>();
  apply();
}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, const CosineAnnealingOptions& options)
    : LRScheduler(optimizer), options_(options) {
  if (options.T_max < 1) {
    detail::fail<ValueError>("CosineAnnealingLR: T_max must be at least 1, not {}", options.T_max);
  }
  if (!std::isfinite(options.eta_min) || options.eta_min < 0) {
    detail::fail<ValueError>("CosineAnnealingLR: eta_min must be finite and at least 0, not {}",
                             options.eta_min);
  }
  apply();
}

double CosineAnnealingLR::lr_at(Index epoch, double initial_lr) const {
  const double progress = static_cast<double>(epoch) / static_cast<double>(options_.T_max);
  return options_.eta_min +
         (initial_lr - options_.eta_min) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace hearth::optim
