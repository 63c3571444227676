#pragma once

#include <cstdio>
#include <hearth/optim/daso.hpp>

#include "options.hpp"

namespace example {

struct EpochMetrics {
  hearth::Index epoch;
  double train_loss;
  double test_accuracy;
  double samples_per_second;
  hearth::optim::DASOSkips skips;
  /// What all ranks sent to other nodes during the epoch's training.
  hearth::Index internode_bytes;
};

/// The progress bar and the metrics file, both written by rank 0. The bar only ever grows to the
/// right, so it reads the same in a terminal and in a job's log.
class Report {
 public:
  Report(const Options& options, const hearth::Communicator& comm, hearth::Index steps);

  void say(const std::string& line) const { print(line + '\n'); }
  /// Starts the metrics file, with the lines of the epochs before a resume. Collective.
  void start_run();
  void start_epoch(hearth::Index epoch, hearth::Index steps_done);
  void advance();
  void finish_epoch(const EpochMetrics& metrics);

  /// The metrics so far.
  hearth::StateDict state_dict() const;
  void load_state_dict(const hearth::StateDict& state);

 private:
  void print(const std::string& text) const;
  void write_metrics(const std::string& lines) const;

  const Options& options_;
  hearth::Communicator comm_;
  bool speaks_;
  std::string lines_;
  hearth::Index steps_;
  hearth::Index steps_done_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> metrics_{nullptr, std::fclose};
};

}  // namespace example
