#pragma once

#include <deque>

#include "backend/cuda/launcher.hpp"

namespace hearth::detail::cuda {

/// Applies an update rule to any number of tensors in one launch, or two if it makes totals.
class Updater {
 public:
  explicit Updater(Launcher& gpu) : gpu_(gpu) {}

  void update(const UpdateCall& call);

 private:
  /// A table's pinned source, kept until its copy is done so that the host need not wait for it.
  struct Upload {
    Buffer source;
    std::unique_ptr<Event> done;
  };

  template <class Rule>
  void apply(const Rule& rule, const UpdateCall& call);
  Buffer upload(Buffer source, std::size_t bytes);

  Launcher& gpu_;
  std::deque<Upload> uploads_;
};

}  // namespace hearth::detail::cuda
