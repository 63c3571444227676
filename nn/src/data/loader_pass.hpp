#pragma once

#include <hearth/nn/data.hpp>

namespace hearth::detail {

/// What a loader does for the iterators of one pass.
class LoaderPass {
 public:
  virtual ~LoaderPass() = default;

  /// `kept` starts empty, and the iterator holds it for as long as it stays at `step`.
  virtual const nn::Batch& batch(Index step, std::optional<nn::Batch>& kept) = 0;
  /// Moves on from `step`.
  virtual void leave(Index step) = 0;
};

}  // namespace hearth::detail
