#pragma once

#include <deque>

#include "streaming/fetch.hpp"

namespace hearth::detail {

/// This rank's batches of a file, in turn, with the next window read ahead.
class BatchStream {
 public:
  /// Collective.
  BatchStream(const std::string& path, const std::vector<std::string>& datasets,
              const nn::StreamingLoaderOptions& options);

  const Blocking& blocking() const { return blocking_; }
  Schedule& schedule() { return schedule_; }
  const Schedule& schedule() const { return schedule_; }
  const Communicator& comm() const { return options_.comm; }

  /// Goes to a step of an epoch, which must have it. Not collective.
  void seek(Index epoch, Index step);
  /// Collective.
  nn::Batch next();

 private:
  Index used_samples() const;
  void start_fetch(const WindowKey& key);
  void take_window();
  nn::Batch pop(Index count);

  nn::StreamingLoaderOptions options_;
  RowReader reader_;
  Blocking blocking_;
  Schedule schedule_;
  Index step_ = 0;
  WindowKey wanted_;             // The next window. All positions before its first are in `ready_`.
  std::deque<nn::Batch> ready_;  // Never empty after a window has come, to keep the shapes.
  std::optional<Fetch> fetch_;
};

}  // namespace hearth::detail
