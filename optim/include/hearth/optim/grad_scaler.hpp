#pragma once

#include <hearth/core/communicator.hpp>
#include <hearth/optim/data_parallel_optimizer.hpp>

namespace hearth::optim {

class DASO;

struct GradScalerOptions {
  double init_scale = 65536;
  double growth_factor = 2;     ///< After `growth_interval` clean steps in a row.
  double backoff_factor = 0.5;  ///< After an overflow.
  Index growth_interval = 2000;
  bool enabled = true;  ///< Without it, nothing is scaled or checked.
  /// Without it, the scale stays as it is. With a scale of 1, that only skips bad steps.
  bool dynamic = true;
  double min_scale = 0x1p-14;
  Communicator comm = {};  ///< The ranks that skip together; under a DASO, those of a node.
};

/// Loss scaling for float16, which keeps small gradients from rounding to 0:
///
///     scaler.scale(loss).backward();
///     scaler.step(optimizer);
///     scaler.update();
///
/// `unscale_` and `step` are collective, and the first of them waits for the device.
class GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  /// A 16-bit loss becomes float32.
  Tensor scale(const Tensor& loss) const;

  /// Divides the gradients by the scale, as is needed before clipping them. At most once a step.
  void unscale_(Optimizer& optimizer);
  void unscale_(DataParallelOptimizer& optimizer);
  void unscale_(DASO& optimizer);

  /// Unscales if that is still to do, and steps. If a gradient is not finite on any rank, all ranks
  /// skip the step, which leaves weights and state as they were, and return false.
  bool step(Optimizer& optimizer);
  bool step(DataParallelOptimizer& optimizer);
  bool step(DASO& optimizer);

  /// Adapts the scale, once all optimizers have stepped.
  void update();

  double get_scale() const { return options_.enabled ? scale_ : 1; }

  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  friend class DASO;

  struct Progress {
    bool overflowed;
    bool stepped = false;
  };

  void unscale_among(const Communicator& comm, Optimizer& optimizer);
  /// Completes the reduction of gradients, and steps.
  bool step_among(const Communicator& comm, DataParallelOptimizer& optimizer);

  GradScalerOptions options_;
  double scale_;
  Index clean_steps_ = 0;
  std::map<const Optimizer*, Progress> progress_;  // Since the last `update`.
};

}  // namespace hearth::optim
