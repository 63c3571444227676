#include <algorithm>
#include <hearth/optim/daso.hpp>
#include <hearth/optim/grad_scaler.hpp>

#include "base/check.hpp"
#include "capture/recording.hpp"
#include "option_checks.hpp"
#include "state/fused_update.hpp"
#include "state/gradient_reducer.hpp"
#include "tensor/precision.hpp"

namespace hearth::optim {
namespace {

using detail::check_option;
using detail::fail;

/// The scale multiplies float32 losses.
constexpr double max_scale = 0x1p126;

void check_scale(const char* option, double scale, const GradScalerOptions& options) {
  check_option("GradScaler", option, scale, {options.min_scale, max_scale, true, true});
}

}  // namespace

GradScaler::GradScaler(const GradScalerOptions& options)
    : options_(options), scale_(options.init_scale) {
  check_option("GradScaler", "min_scale", options.min_scale,
               {1 / max_scale, max_scale, true, true});
  check_scale("init_scale", options.init_scale, options);
  check_option("GradScaler", "growth_factor", options.growth_factor,
               {1, detail::unbounded, false, false});
  check_option("GradScaler", "backoff_factor", options.backoff_factor, {0, 1, false, false});
  check_option("GradScaler", "growth_interval", static_cast<double>(options.growth_interval),
               detail::above_zero);
}

Tensor GradScaler::scale(const Tensor& loss) const {
  if (options_.enabled) detail::refuse_recording("scale its loss; bfloat16 needs no GradScaler");
  return options_.enabled ? detail::widened(loss) * scale_ : loss;
}

void GradScaler::unscale_(Optimizer& optimizer) { unscale_among(options_.comm, optimizer); }

void GradScaler::unscale_among(const Communicator& comm, Optimizer& optimizer) {
  if (!options_.enabled) return;
  if (const auto found = progress_.find(&optimizer); found != progress_.end()) {
    fail<ValueError>("GradScaler: unscale_ was called after {}; call update first",
                     found->second.stepped ? "step" : "unscale_");
  }
  const std::vector<Tensor> parameters = optimizer.parameters();
  // By the parameter and not its gradient, which some ranks may lack.
  if (std::any_of(parameters.begin(), parameters.end(),
                  [](const Tensor& x) { return x.requires_grad() && x.dtype() == float16; })) {
    fail<ValueError>(
        "GradScaler: float16 gradients cannot be unscaled; keep the parameters in float32 and use "
        "autocast, or pass grad_scale to the optimizer's step");
  }
  detail::GradientReducer::complete_gradients(parameters);
  std::vector<detail::FusedUpdate> gradients = detail::fuse_gradients(parameters);
  for (detail::FusedUpdate& part : gradients) part.run(ops::UnscaleRule{1 / scale_});
  const Tensor overflowed =
      Tensor::full({}, detail::total_of(gradients).item<double>() != 0, {.device = cpu});
  comm.allreduce(overflowed, Reduce::Or);
  progress_[&optimizer] = {overflowed.item<bool>()};
}

void GradScaler::unscale_(DataParallelOptimizer& optimizer) {
  unscale_(optimizer.local_optimizer());
}

void GradScaler::unscale_(DASO& optimizer) {
  unscale_among(optimizer.node_comm(), optimizer.local_optimizer());
}

bool GradScaler::step(Optimizer& optimizer) {
  if (!options_.enabled) {
    optimizer.step();
    return true;
  }
  if (!progress_.contains(&optimizer)) unscale_(optimizer);
  Progress& progress = progress_.at(&optimizer);
  if (progress.stepped)
    fail<ValueError>("GradScaler: step was called twice for one optimizer; call update first");
  if (!progress.overflowed) optimizer.step();
  progress.stepped = true;  // Not before, so that a refused step can be repeated.
  return !progress.overflowed;
}

bool GradScaler::step(DataParallelOptimizer& optimizer) {
  return step_among(options_.comm, optimizer);
}

bool GradScaler::step(DASO& optimizer) { return optimizer.step_with(this, false); }

bool GradScaler::step_among(const Communicator& comm, DataParallelOptimizer& optimizer) {
  Optimizer& local = optimizer.local_optimizer();
  // Before the reducer is told to expect new gradients, or unscaling would wait for those.
  if (options_.enabled && !progress_.contains(&local)) unscale_among(comm, local);
  optimizer.finish_reduction();
  return step(local);
}

void GradScaler::update() {
  if (!options_.enabled) return;
  if (progress_.empty()) fail<ValueError>("GradScaler: update was called without a step before it");
  const bool overflowed = std::any_of(progress_.begin(), progress_.end(),
                                      [](const auto& entry) { return entry.second.overflowed; });
  progress_.clear();
  if (!options_.dynamic) return;
  clean_steps_ = overflowed ? 0 : clean_steps_ + 1;
  if (overflowed) scale_ = std::max(scale_ * options_.backoff_factor, options_.min_scale);
  if (clean_steps_ < options_.growth_interval) return;
  clean_steps_ = 0;
  scale_ = std::min(scale_ * options_.growth_factor, max_scale);
}

StateDict GradScaler::state_dict() const {
  StateDict state;
  state.set("scale", Scalar(scale_));
  state.set("growth_tracker", Scalar(clean_steps_));
  return state;
}

void GradScaler::load_state_dict(const StateDict& state) {
  const auto scale = state.scalar("scale").to<double>();
  check_scale("scale", scale, options_);
  clean_steps_ = state.scalar("growth_tracker").to<Index>();
  scale_ = scale;
  progress_.clear();
}

}  // namespace hearth::optim
