#include "zero/loss_scale.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "option_checks.hpp"

namespace hearth::detail {

void DynamicLossScale::update(bool overflowed) {
  if (!overflowed) {
    ++clean_steps_;
    const bool grows = clean_steps_ > 1 && (clean_steps_ - 1) % options_.window == 0;
    if (grows) scale_ *= 2;
    if (grows || options_.consecutive_hysteresis) hysteresis_ = options_.hysteresis;
    return;
  }
  clean_steps_ = 0;
  if (hysteresis_ > 1) {
    --hysteresis_;
  } else if (scale_ > options_.least) {
    scale_ = std::max(scale_ / 2, options_.least);
  } else {
    fail<ValueError>(
        "step: the gradients are not finite even at the least loss scale, {}; the model has "
        "diverged, or does not suit float16",
        scale_);
  }
}

StateDict DynamicLossScale::state_dict() const {
  StateDict state;
  state.set("scale", Scalar(scale_));
  state.set("hysteresis", Scalar(hysteresis_));
  state.set("clean_steps", Scalar(clean_steps_));
  return state;
}

void DynamicLossScale::load_state_dict(const StateDict& state) {
  const auto read = [&](const char* name, const Range& range) {
    const auto value = state.scalar(name).to<double>();
    check_option("load_state_dict", name, value, range);
    return value;
  };
  const double scale = read("scale", above_zero);
  const double hysteresis = read("hysteresis", saved_count);
  clean_steps_ = static_cast<Index>(read("clean_steps", saved_count));
  hysteresis_ = static_cast<Index>(hysteresis);
  scale_ = scale;
}

}  // namespace hearth::detail
