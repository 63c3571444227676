#pragma once

#include <hearth/core/dndarray.hpp>

#include "fft/lines.hpp"

namespace hearth::detail::fourier {

/// `transform_lines` along the split axis, with no line ever whole on one rank. The result is split
/// along that axis, in any cut. Collective.
DNDarray transform_across_ranks(const char* op, DNDarray x, const Step& step);

/// Up to this many elements, lines are brought together even if one rank then holds them all. Tests
/// lower it, on all ranks alike.
Index& small_transform_limit();

}  // namespace hearth::detail::fourier
