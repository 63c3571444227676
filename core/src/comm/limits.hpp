#pragma once

#include <hearth/core/shape.hpp>
#include <limits>

namespace hearth::detail {

/// Environment sets these alike on all ranks. Tests lower them, while nothing is in flight.
struct CommLimits {
  static constexpr Index never = std::numeric_limits<Index>::max();

  /// Longer data travels as several MPI messages, whose counts are 32-bit.
  Index message_bytes = Index{1} << 30;
  /// The largest segment of shared memory to ask for.
  Index segment_bytes = std::numeric_limits<Index>::max();
  /// How long a wait may make no progress before it is reported, and before it ends the job.
  Index warning_seconds = 600;
  Index timeout_seconds = never;
  bool uses_nccl = true;
  /// The data of all ranks together that may ride in a roll call over MPI. Up to this, latency
  /// counts more than the bytes moved.
  Index roll_call_bytes = 32 << 10;
  /// Short blocks among more than twice this many ranks are relayed; see relay.hpp.
  int relay_radix = 8;
};

CommLimits& comm_limits();

}  // namespace hearth::detail
