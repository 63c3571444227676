#pragma once

#include <hearth/optim/optimizer.hpp>

namespace hearth::optim {

/// Sets each group's "lr" from its "initial_lr" and the number of `step` calls so far.
class LRScheduler {
 public:
  virtual ~LRScheduler() = default;

  void step();
  Index last_epoch() const { return last_epoch_; }
  std::vector<double> get_last_lr() const;

  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 protected:
  /// The optimizer must outlive it. A subclass ends its constructor with `apply()`.
  explicit LRScheduler(Optimizer& optimizer) : optimizer_(optimizer) {}

  virtual double lr_at(Index epoch, double initial_lr) const = 0;
  void apply();

 private:
  Optimizer& optimizer_;
  Index last_epoch_ = 0;
};

struct CosineAnnealingOptions {
  Index T_max = 0;  ///< The steps from the initial rate down to `eta_min`. It must be given.
  double eta_min = 0;
};

class CosineAnnealingLR : public LRScheduler {
 public:
  CosineAnnealingLR(Optimizer& optimizer, const CosineAnnealingOptions& options);

 private:
  double lr_at(Index epoch, double initial_lr) const final;

  CosineAnnealingOptions options_;
};

}  // namespace hearth::optim
