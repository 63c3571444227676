#pragma once

#include <hearth/nn/engine.hpp>

#include "trainer.hpp"

namespace example {

/// An Engine, as `--config` says. Where that names no optimizer or schedule, it has the usual ones.
class Configured final : public Trainer {
 public:
  /// `samples` is the length of an epoch.
  Configured(const Options& options, hearth::nn::Module& net, const hearth::Communicator& comm,
             hearth::Index samples);

  hearth::Index batch_size() const override;
  double initial_rate() const override { return initial_rate_; }

  hearth::Tensor forward(const hearth::Tensor& images) override;
  bool step(const hearth::Tensor& loss, bool ends_epoch) override;
  void finish_epoch(double loss) override;

  void add_to(hearth::io::Checkpoint& checkpoint) override;
  bool replan(hearth::Index epochs) override;
  hearth::StateDict weights() const override { return engine_.weights(); }

 private:
  hearth::nn::Engine engine_;
  double initial_rate_;
  std::optional<hearth::optim::CosineAnnealingLR> cosine_;
};

}  // namespace example
