#pragma once

#include <numeric>
#include <vector>

#include "backend/kernel_calls.hpp"

namespace hearth::detail::host {

/// Along one axis of a window: for each target position, the kernel taps that join it to a source
/// position inside the image. They are evenly spaced, so no kernel needs to test for padding.
struct AxisTaps {
  struct Run {
    Index first_tap = 0;
    Index first_source = 0;
    Index count = 0;

    bool has_taps_of(const Run& other) const {
      return first_tap == other.first_tap && count == other.count;
    }
  };

  std::vector<Run> runs;
  Index tap_step;
  Index source_step;
};

enum class Direction : std::uint8_t { to_output, to_input };

inline AxisTaps axis_taps(const Window& window, int axis, Direction direction) {
  const Index stride = window.stride[axis];
  const Index dilation = window.dilation[axis];
  const bool forward = direction == Direction::to_output;
  const Index common = std::gcd(stride, dilation);
  AxisTaps taps{std::vector<AxisTaps::Run>((forward ? window.output : window.input)[axis]),
                forward ? 1 : stride / common, forward ? dilation : -dilation / common};
  Index target = 0;
  for (AxisTaps::Run& run : taps.runs) {
    for (Index tap = 0; tap < window.kernel[axis]; ++tap) {
      const Index reach = tap * dilation - window.padding[axis];
      if (!forward && (target - reach) % stride != 0) continue;
      const Index source = forward ? target * stride + reach : (target - reach) / stride;
      if (source < 0 || source >= (forward ? window.input : window.output)[axis]) continue;
      if (run.count++ == 0) run = {tap, source, 1};
    }
    ++target;
  }
  return taps;
}

}  // namespace hearth::detail::host
