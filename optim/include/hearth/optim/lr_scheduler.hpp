#pragma once

// PyTorch's schedules, with its names, defaults and values. An option without a default must be
// given. Call `step` after the optimizer's.

#include <functional>
#include <hearth/optim/optimizer.hpp>
#include <hearth/optim/plateau.hpp>

namespace hearth::optim {

/// One value for all groups, or a list with one for each.
class PerGroup {
 public:
  PerGroup() = default;
  PerGroup(double value) : values_{value} {}
  PerGroup(std::initializer_list<double> values) : values_(values), is_list_(values.size() > 0) {}
  PerGroup(std::vector<double> values) : values_(std::move(values)), is_list_(true) {}

  const std::vector<double>& values() const { return values_; }
  bool is_list() const { return is_list_; }
  /// A group that was added after a list was given is a ValueError.
  double operator[](std::size_t group) const;

 private:
  std::vector<double> values_;
  bool is_list_ = false;
};

/// Sets each group's options from the number of `step` calls so far. The optimizer must outlive it.
class LRScheduler {
 public:
  virtual ~LRScheduler() = default;
  LRScheduler(const LRScheduler&) = delete;
  LRScheduler& operator=(const LRScheduler&) = delete;

  void step();
  Optimizer& optimizer() const { return optimizer_; }
  Index last_epoch() const { return last_epoch_; }
  std::vector<double> get_last_lr() const;

  /// The epoch, and the groups' rates and momenta. Loading it sets those in the optimizer.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 protected:
  /// A subclass ends its constructor with `start()`.
  explicit LRScheduler(Optimizer& optimizer) : optimizer_(optimizer) {}

  /// Sets the "lr" of group `number`, which holds the epoch before's, and has an "initial_lr".
  virtual void update(ParamGroup& group, std::size_t number, Index epoch) const = 0;
  void start();

 private:
  friend class SequentialLR;
  void go_to(Index epoch);

  Optimizer& optimizer_;
  Index last_epoch_ = 0;
};

}  // namespace hearth::optim

namespace hearth::detail {

/// A schedule that is a function, which each public class makes from its options.
class FormulaSchedule : public optim::LRScheduler {
 public:
  using Formula = std::function<void(optim::ParamGroup&, std::size_t number, Index epoch)>;

 protected:
  FormulaSchedule(optim::Optimizer& optimizer, Formula formula);

 private:
  void update(optim::ParamGroup& group, std::size_t number, Index epoch) const final {
    formula_(group, number, epoch);
  }

  Formula formula_;
};

}  // namespace hearth::detail

namespace hearth::optim {

// The next six go on from the current rate, so several of them can act on one optimizer.

struct StepLROptions {
  Index step_size = 0;
  double gamma = 0.1;
};
struct StepLR : detail::FormulaSchedule {
  StepLR(Optimizer& optimizer, const StepLROptions& options);
};

struct MultiStepLROptions {
  std::vector<Index> milestones = {};
  double gamma = 0.1;
};
struct MultiStepLR : detail::FormulaSchedule {
  MultiStepLR(Optimizer& optimizer, const MultiStepLROptions& options);
};

struct ExponentialLROptions {
  double gamma = 0;
};
struct ExponentialLR : detail::FormulaSchedule {
  ExponentialLR(Optimizer& optimizer, const ExponentialLROptions& options);
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  Index total_iters = 5;
};
struct LinearLR : detail::FormulaSchedule {
  explicit LinearLR(Optimizer& optimizer, const LinearLROptions& options = {});
};

struct PolynomialLROptions {
  Index total_iters = 5;
  double power = 1;
};
struct PolynomialLR : detail::FormulaSchedule {
  explicit PolynomialLR(Optimizer& optimizer, const PolynomialLROptions& options = {});
};

struct CosineAnnealingLROptions {
  Index T_max = 0;
  double eta_min = 0;
};
struct CosineAnnealingLR : detail::FormulaSchedule {
  CosineAnnealingLR(Optimizer& optimizer, const CosineAnnealingLROptions& options);
};

struct CosineAnnealingWarmRestartsOptions {
  Index T_0 = 0;
  Index T_mult = 1;
  double eta_min = 0;
};
struct CosineAnnealingWarmRestarts : detail::FormulaSchedule {
  CosineAnnealingWarmRestarts(Optimizer& optimizer,
                              const CosineAnnealingWarmRestartsOptions& options);
};

// The cycles move a group's "beta1", or else its "momentum", against the rate.

struct CyclicLROptions {
  PerGroup base_lr = {};
  PerGroup max_lr = {};
  Index step_size_up = 2000;
  std::optional<Index> step_size_down = std::nullopt;
  std::string mode = "triangular";  ///< Or "triangular2" or "exp_range".
  double gamma = 1;
  bool cycle_momentum = true;
  PerGroup base_momentum = 0.8;
  PerGroup max_momentum = 0.9;
};
struct CyclicLR : detail::FormulaSchedule {
  CyclicLR(Optimizer& optimizer, const CyclicLROptions& options);
};

struct OneCycleLROptions {
  PerGroup max_lr = {};
  Index total_steps = 0;  ///< A step past it is a ValueError.
  double pct_start = 0.3;
  std::string anneal_strategy = "cos";  ///< Or "linear".
  bool cycle_momentum = true;
  PerGroup base_momentum = 0.85;
  PerGroup max_momentum = 0.95;
  double div_factor = 25;
  double final_div_factor = 1e4;
  bool three_phase = false;
};
struct OneCycleLR : detail::FormulaSchedule {
  OneCycleLR(Optimizer& optimizer, const OneCycleLROptions& options);
};

/// The initial rate times a function of the epoch: one for all groups, or one for each.
struct LambdaLR : detail::FormulaSchedule {
  using Factor = std::function<double(Index epoch)>;
  LambdaLR(Optimizer& optimizer, const Factor& lr_lambda);
  LambdaLR(Optimizer& optimizer, const std::vector<Factor>& lr_lambdas);
};

/// Runs each schedule from its epoch 0, and the next from each milestone on. They must outlive it.
class SequentialLR : public detail::FormulaSchedule {
 public:
  using Schedulers = std::vector<std::reference_wrapper<LRScheduler>>;
  SequentialLR(Optimizer& optimizer, const Schedulers& schedulers,
               const std::vector<Index>& milestones);

 private:
  static Formula in_turn(Optimizer& optimizer, const Schedulers& schedulers,
                         const std::vector<Index>& milestones);
};

struct ReduceLROnPlateauOptions {
  std::string mode = "min";  ///< Or "max".
  double factor = 0.1;
  Index patience = 10;
  double threshold = 1e-4;
  std::string threshold_mode = "rel";  ///< Or "abs".
  Index cooldown = 0;
  PerGroup min_lr = 0.0;
  double eps = 1e-8;  ///< A smaller change is not made.
};

/// Lowers the rates when a metric has stopped improving. Give every rank the same metric.
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options = {});

  void step(double metric);
  std::vector<double> get_last_lr() const;

  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  Optimizer& optimizer_;
  ReduceLROnPlateauOptions options_;
  DetectMetricPlateau plateau_;
};

}  // namespace hearth::optim
