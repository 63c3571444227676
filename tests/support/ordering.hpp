#pragma once

// Inputs that are hard on sorting and selection, and the order that they should come in.

#include "support/serial.hpp"

namespace hearth::test {

/// `<`, with NaN above all numbers.
bool comes_before(double a, double b);

/// A vector with ties, the far ends of the real `dtype`, and its special values.
Serial awkward_values(DType dtype);

/// Vectors that are random, ascending, descending, constant, mostly one value, and periodic. All
/// are exact in float32.
std::vector<Serial> hard_patterns(Index length);

}  // namespace hearth::test
