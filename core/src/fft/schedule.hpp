#pragma once

#include <hearth/core/dndarray.hpp>
#include <vector>

#include "fft/lines.hpp"

namespace hearth::detail::fourier {

/// Runs `steps`, at least one and each on an axis of its own, on an `x` that has elements. A step
/// from real numbers goes first and one to them last; the others go in the order that moves the
/// array least. The result is new, and cut as `target`. Collective if the split axis has a step.
DNDarray run_steps(const char* op, DNDarray x, std::vector<Step> steps, const Partition& target);

}  // namespace hearth::detail::fourier
