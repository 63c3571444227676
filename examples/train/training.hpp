#pragma once

#include <hearth/core/stop_signal.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/nn/data.hpp>
#include <hearth/nn/module.hpp>

#include "images.hpp"
#include "report.hpp"
#include "tally.hpp"
#include "trainer.hpp"

namespace example {

/// A run from its first epoch, or from a checkpoint, to its last. All of it is collective.
class Training {
 public:
  Training(const Options& options, const ImageData& data, const hearth::Communicator& comm);

  /// Returns false if a signal stopped it.
  bool run();
  hearth::StateDict weights() const { return trainer_->weights(); }

 private:
  using Step = std::function<hearth::Tensor(const hearth::Tensor&, const hearth::Tensor&)>;

  void set_up_checkpoint();
  void resume();
  void save();
  /// Returns the loss.
  hearth::Tensor step(const hearth::Tensor& images, const hearth::Tensor& labels);
  /// Returns false if a signal stopped it.
  bool train_epoch();
  void finish_epoch(hearth::Index epoch, const hearth::optim::DASOSkips& skips);
  double test_accuracy();

  const Options& options_;
  const ImageData& data_;
  hearth::Communicator comm_;
  std::unique_ptr<hearth::nn::Module> net_;
  std::unique_ptr<Trainer> trainer_;
  hearth::nn::DataLoader train_loader_;
  hearth::nn::DataLoader test_loader_;
  Tally tally_;
  Report report_;
  Step step_;
  bool can_save_ = true;
  hearth::Index steps_ = 0;  // Of all epochs.
  hearth::Index planned_epochs_ = options_.epochs;
  std::optional<hearth::io::Checkpoint> checkpoint_;
  std::optional<hearth::StopSignal> stop_;
};

}  // namespace example
