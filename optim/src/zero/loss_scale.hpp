#pragma once

#include <hearth/core/state_dict.hpp>

namespace hearth::detail {

/// DeepSpeed's dynamic loss scale.
class DynamicLossScale {
 public:
  struct Options {
    double initial;
    double least;
    Index window;
    Index hysteresis;
    bool consecutive_hysteresis;
  };

  explicit DynamicLossScale(const Options& options)
      : options_(options), scale_(options.initial), hysteresis_(options.hysteresis) {}

  double value() const { return scale_; }
  /// An overflow that would take the scale below its least is a ValueError.
  void update(bool overflowed);

  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  Options options_;
  double scale_;
  Index hysteresis_;
  Index clean_steps_ = 0;
};

}  // namespace hearth::detail
