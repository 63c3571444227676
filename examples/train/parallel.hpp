#pragma once

#include <hearth/nn/data_parallel.hpp>
#include <hearth/optim/lr_scheduler.hpp>

#include "trainer.hpp"

namespace example {

/// A whole model on every rank, kept in step as `--sync` says.
class Parallel final : public Trainer {
 public:
  Parallel(const Options& options, hearth::nn::Module& net, const hearth::Communicator& comm);

  hearth::Index batch_size() const override { return batch_size_; }
  double initial_rate() const override { return local_.param_groups()[0].at("initial_lr"); }
  hearth::optim::DASOSkips skips() const override;

  void start_run(hearth::Index steps_per_epoch) override;
  hearth::Tensor forward(const hearth::Tensor& images) override { return (*model_)(images); }
  bool step(const hearth::Tensor& loss, bool ends_epoch) override;
  bool agrees_to_stop(hearth::StopSignal& signal) override;
  void finish_epoch(double loss) override;

  void add_to(hearth::io::Checkpoint& checkpoint) override;
  bool replan(hearth::Index epochs) override;
  hearth::StateDict weights() const override { return model_->module().state_dict(); }

  /// The optimizer and the scaler, or the DASO, which holds both.
  hearth::StateDict state_dict();
  void load_state_dict(const hearth::StateDict& state);

 private:
  hearth::Index batch_size_;
  hearth::optim::HybridDeviceOptimizer local_;  // With nothing to offload, the plain optimizer.
  hearth::optim::CosineAnnealingLR schedule_;
  hearth::optim::GradScaler scaler_;
  hearth::optim::DataParallelOptimizer synchronous_;
  std::optional<hearth::optim::DASO> daso_;
  std::unique_ptr<hearth::nn::DataParallel> model_;
};

}  // namespace example
