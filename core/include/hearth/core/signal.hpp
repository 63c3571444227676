#pragma once

// Convolutions of distributed arrays, in every dtype. Integers are exact, and wrap on overflow.
//
// The result is split like the longer operand, or if that is replicated like the other. It keeps
// that cut if the axis keeps its length, and otherwise has the default one. Collective if split.

#include <hearth/core/dndarray.hpp>

namespace hearth {

enum class ConvolveMode : std::uint8_t {
  full,   ///< Wherever the operands overlap.
  same,   ///< The middle of that, as long as the longer operand; for `convolve2d`, as the first.
  valid,  ///< Only where one lies wholly within the other.
};

struct ConvolveOptions {
  ConvolveMode mode = ConvolveMode::full;
};

/// Along the last axis. The axes before it broadcast.
DNDarray convolve(const DNDarray& a, const DNDarray& b, const ConvolveOptions& options = {});

/// Along the last two axes. The axes before them broadcast.
DNDarray convolve2d(const DNDarray& a, const DNDarray& b, const ConvolveOptions& options = {});

}  // namespace hearth
