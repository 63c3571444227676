#pragma once

#include <hearth/optim/optimizer.hpp>

namespace hearth::nn {
class DataParallel;
}

namespace hearth::optim {

/// Steps a local optimizer, which must outlive it, for models wrapped in `nn::DataParallel`.
class DataParallelOptimizer {
 public:
  explicit DataParallelOptimizer(Optimizer& optimizer) : optimizer_(optimizer) {}
  DataParallelOptimizer(const DataParallelOptimizer&) = delete;
  DataParallelOptimizer& operator=(const DataParallelOptimizer&) = delete;

  /// All ranks call it. It first completes the reduction if that is still owed: on a rank that ran
  /// no backward pass through the model, or after passes under `no_sync`.
  void step();
  void zero_grad(bool set_to_none = true);

  Optimizer& local_optimizer() const { return optimizer_; }
  /// The mode of the wrapper that it was last given to.
  bool blocking_parameter_updates() const { return blocking_; }

 private:
  friend class nn::DataParallel;
  friend class GradScaler;

  /// All of `step` but the update.
  void finish_reduction();

  Optimizer& optimizer_;
  bool blocking_ = false;
};

}  // namespace hearth::optim
