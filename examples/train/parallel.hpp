#pragma once

#include <hearth/core/stop_signal.hpp>
#include <hearth/nn/data_parallel.hpp>
#include <hearth/optim/daso.hpp>

#include "options.hpp"

namespace example {

/// A model and its optimizer on all ranks, kept in step as `--sync` says.
class Parallel {
 public:
  /// `steps` is the length of an epoch. Collective.
  Parallel(const Options& options, hearth::nn::Module& net, hearth::optim::Optimizer& local,
           const hearth::Communicator& comm, hearth::Index steps);

  hearth::nn::DataParallel& model() const { return *model_; }
  /// Those of the coming epoch; zeros without DASO.
  hearth::optim::DASOSkips skips() const;

  /// The backward pass and the update.
  void step(const hearth::Tensor& loss);
  /// `loss` is the same on all ranks.
  void finish_epoch(double loss);
  /// After each step. The same on all ranks.
  bool agrees_to_stop(hearth::StopSignal& signal);

  /// The optimizer and the scaler, or the DASO, which holds both. Collective.
  hearth::StateDict state_dict();
  void load_state_dict(const hearth::StateDict& state);

 private:
  hearth::optim::GradScaler scaler_;
  hearth::optim::DataParallelOptimizer synchronous_;
  std::optional<hearth::optim::DASO> daso_;
  std::unique_ptr<hearth::nn::DataParallel> model_;
};

}  // namespace example
