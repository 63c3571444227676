#pragma once

#include <chrono>
#include <hearth/core/state_dict.hpp>
#include <optional>

namespace example {

/// The sums of an epoch's training, which may span several jobs. Reading them is collective.
class Tally {
 public:
  explicit Tally(hearth::Communicator comm);

  /// Starts the clock and the count of bytes.
  void start();
  /// `loss` is the mean over this rank's `samples`.
  void add(const hearth::Tensor& loss, hearth::Index samples);
  void clear();

  // Over all ranks.
  double loss_sum() const;
  hearth::Index internode_bytes() const;
  double seconds() const;

  hearth::StateDict state_dict() const;
  void load_state_dict(const hearth::StateDict& state);

 private:
  struct Start {
    std::chrono::steady_clock::time_point time;
    hearth::Index sent;
  };

  hearth::Communicator comm_;
  hearth::Tensor loss_sum_;  // This rank's. On the device, so the host never waits for it.
  double earlier_seconds_ = 0;
  hearth::Index earlier_bytes_ = 0;
  std::optional<Start> start_;
};

}  // namespace example
