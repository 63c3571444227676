#pragma once

#include <hearth/core/state_dict.hpp>

namespace hearth::optim {

struct DetectMetricPlateauOptions {
  std::string mode = "min";  ///< Or "max".
  Index patience = 10;
  double threshold = 1e-4;
  std::string threshold_mode = "rel";  ///< A share of the best value's magnitude; or "abs".
  Index cooldown = 0;                  ///< Values after a plateau that do not count as bad.
};

/// Tells when a metric has stopped improving. A value is better if it beats the best so far by more
/// than the threshold. The first always is, unless it is NaN.
class DetectMetricPlateau {
 public:
  explicit DetectMetricPlateau(DetectMetricPlateauOptions options = {});

  /// Takes the next value. Returns whether more than `patience` in a row have not been better, and
  /// then restarts their count.
  bool step(double metric);
  bool is_better(double metric) const;
  double best() const { return best_; }
  void reset();

  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  friend class ReduceLROnPlateau;

  DetectMetricPlateau(const char* owner, DetectMetricPlateauOptions options);

  /// All of `step` but the comparison.
  bool count(double metric, bool better);

  DetectMetricPlateauOptions options_;
  double best_ = 0;
  Index bad_epochs_ = 0;
  Index cooldown_left_ = 0;
};

}  // namespace hearth::optim
