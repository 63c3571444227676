#pragma once

#include "support/testing.hpp"

namespace hearth::test {

/// What recorded/record_pytorch.py stored: up to 24 evenly spaced values, and then the sum of all.
Values recorded(const std::string& name);

/// The inputs that it used.
Tensor wave(const Shape& shape, double phase, DType dtype);

}  // namespace hearth::test
