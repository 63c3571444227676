#include <algorithm>

#include "base/check.hpp"
#include "daso/options.hpp"
#include "option_checks.hpp"

namespace hearth::optim {
namespace {

DetectMetricPlateau checked_detector(const DASOOptions& options) {
  detail::check_schedule_options(options);
  return DetectMetricPlateau({.patience = 2, .threshold = options.stability_level});
}

}  // namespace

DASOSchedule::DASOSchedule(const DASOOptions& options)
    : plateau_(checked_detector(options)),
      first_cycling_(options.warmup_epochs),
      first_cooling_(options.total_epochs - options.cooldown_epochs),
      max_global_skips_(options.max_global_skips),
      skip_reduction_factor_(options.skip_reduction_factor),
      local_skip_factor_(options.local_skip_factor) {
  if (cycles()) skips_ = first_skips();
}

bool DASOSchedule::cycles() const {
  return max_global_skips_ > 0 && epoch_ >= first_cycling_ && epoch_ < first_cooling_;
}

DASOSkips DASOSchedule::first_skips() const {
  return {std::min<Index>(4, max_global_skips_), 1, 1};
}

DASOSkips DASOSchedule::skips_after_plateau() const {
  if (skips_.global_skip == 1) {
    const Index local = std::max<Index>(1, max_global_skips_ / local_skip_factor_);
    return {max_global_skips_, local, local};
  }
  const Index global = std::max<Index>(1, skips_.global_skip / skip_reduction_factor_);
  return {global, std::max<Index>(1, skips_.local_skip / skip_reduction_factor_),
          std::clamp<Index>(skips_.batches_to_wait - 1, 1, global)};
}

void DASOSchedule::finish_epoch(double loss) {
  ++epoch_;
  if (!cycles()) {
    skips_ = {};
    return;
  }
  if (skips_.is_blocking()) skips_ = first_skips();
  if (plateau_.step(loss)) skips_ = skips_after_plateau();
}

StateDict DASOSchedule::state_dict() const {
  StateDict state;
  state.set("epoch", Scalar(epoch_));
  state.set("global_skip", Scalar(skips_.global_skip));
  state.set("local_skip", Scalar(skips_.local_skip));
  state.set("batches_to_wait", Scalar(skips_.batches_to_wait));
  state.merge("plateau.", plateau_.state_dict());
  return state;
}

void DASOSchedule::load_state_dict(const StateDict& state) {
  const auto count = [&](const char* name) { return state.scalar(name).to<Index>(); };
  const Index epoch = count("epoch");
  const DASOSkips skips{count("global_skip"), count("local_skip"), count("batches_to_wait")};
  const bool is_cycle = skips.local_skip >= 1 && skips.batches_to_wait >= 1 &&
                        skips.batches_to_wait <= skips.global_skip;
  detail::check_option("load_state_dict", "epoch", static_cast<double>(epoch), detail::saved_count);
  if (skips.global_skip > max_global_skips_) {
    detail::fail<ValueError>("load_state_dict: the global_skip {} is above max_global_skips, {}",
                             skips.global_skip, max_global_skips_);
  }
  if (!is_cycle && skips != DASOSkips()) {
    detail::fail<ValueError>("load_state_dict: no schedule has the skips ({}, {}, {}) at epoch {}",
                             skips.global_skip, skips.local_skip, skips.batches_to_wait, epoch);
  }
  plateau_.load_state_dict(state.section("plateau."));
  epoch_ = epoch;
  skips_ = skips;
}

}  // namespace hearth::optim
