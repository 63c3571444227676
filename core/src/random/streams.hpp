#pragma once

// The process's random streams. They work without an Environment, as those of rank 0.

#include <hearth/core/communicator.hpp>
#include <hearth/core/elementwise.hpp>

#include "base/shapes.hpp"
#include "tensor/map.hpp"

namespace hearth::detail {

/// A run of a stream, under `key`.
class Draw {
 public:
  Draw(std::uint64_t key, Index first, Tensor drift = {})
      : key(key), first_(first), drift_(std::move(drift)) {}

  /// Those of an array's elements, in row order. They move on in each replay of a captured step.
  Positions positions(const Shape& shape) const {
    return {row_major_strides(shape), first_, drift_};
  }

  std::uint64_t key;

 private:
  Index first_;
  Tensor drift_;
};

/// The next `count` positions of the stream that ranks with one seed share. Not collective.
Draw reserve_shared(Index count);
/// The same run on all ranks of `comm`, even if their streams have drifted apart. Collective.
Draw reserve_shared(Index count, const Communicator& comm);
/// The next `count` positions of the stream of this seed and world rank.
Draw reserve_local(Index count);

std::uint64_t current_seed();

/// A number in [0, 1) for each int64 position, exact in the floating `dtype`.
Expr uniform(std::uint64_t key, Expr position, DType dtype);

}  // namespace hearth::detail
