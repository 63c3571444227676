#pragma once

// Compares layers with what the scripts in recorded/ stored.

#include "support/gradients.hpp"
#include "support/recorded.hpp"

namespace hearth::test {

using Function = std::function<Tensor(const Inputs&)>;

/// The labels that the scripts used.
Tensor labels(const Shape& shape, Index classes);

void expect_recorded(const std::string& name, const Tensor& x);
/// The result and the gradients for waves of these shapes, in float32 and float64.
void expect_recorded(const std::string& name, const Function& function,
                     const std::vector<Shape>& shapes);

/// As recorded, and then the same in 16 bits, in another memory layout, and for an empty batch. The
/// first `batched` inputs have a batch axis.
void expect_layer(const std::string& name, const Function& function, std::vector<Shape> shapes,
                  std::size_t batched = 1);

}  // namespace hearth::test
