#pragma once

#include "support/testing.hpp"

namespace hearth::test {

/// What recorded/record_pytorch.py stored: up to 24 evenly spaced values, and then the sum of all.
Values recorded(const std::string& name);

/// Compares the same selection of `values`, and their sum, with what is recorded under `name`.
testing::AssertionResult matches_recorded(const std::string& name, const Values& values,
                                          double tolerance);

/// The inputs that the script used.
Tensor wave(const Shape& shape, double phase, DType dtype);

}  // namespace hearth::test
