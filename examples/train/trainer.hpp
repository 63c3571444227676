#pragma once

#include <hearth/core/stop_signal.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/optim/daso.hpp>
#include <hearth/optim/hybrid_device_optimizer.hpp>

#include "options.hpp"

namespace example {

/// A model, its optimizer and its schedule on all ranks. All of it is collective.
class Trainer {
 public:
  virtual ~Trainer() = default;

  /// The samples in a step, on all ranks together.
  virtual hearth::Index batch_size() const = 0;
  /// The first epoch's learning rate.
  virtual double initial_rate() const = 0;
  /// Those of the coming epoch; zeros without DASO.
  virtual hearth::optim::DASOSkips skips() const { return {}; }

  virtual void start_run(hearth::Index /*steps_per_epoch*/) {}
  virtual hearth::Tensor forward(const hearth::Tensor& images) = 0;
  /// The backward pass and the update. Returns false in the middle of an accumulation, where the
  /// run cannot be saved.
  virtual bool step(const hearth::Tensor& loss, bool ends_epoch) = 0;
  /// After each step that returned true. The same on all ranks.
  virtual bool agrees_to_stop(hearth::StopSignal& signal) { return signal.agreed(); }
  /// `loss` is the same on all ranks.
  virtual void finish_epoch(double loss) = 0;

  virtual void add_to(hearth::io::Checkpoint& checkpoint) = 0;
  /// After resuming with another number of epochs. Returns whether the rate follows them.
  virtual bool replan(hearth::Index epochs) = 0;
  virtual hearth::StateDict weights() const = 0;
};

/// What `--optimizer`, `--lr` and `--weight-decay` name.
hearth::optim::OptimizerOptions recipe(const Options& options);

/// Sets the rate of a cosine decay after `done` of `epochs`.
void move_to_cosine(hearth::optim::Optimizer& optimizer, hearth::Index done, hearth::Index epochs);

}  // namespace example
