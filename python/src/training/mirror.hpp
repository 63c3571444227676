#pragma once

// The C++ module that stands for a Python one. It has the same tensors and children, so wrappers
// work on it as on any other, and its hooks run around the Python forward pass.

#include <hearth/nn/module.hpp>

#include "casters.hpp"

namespace hearth::python {

struct Mirror {
  using Members = std::vector<std::pair<std::string, Tensor>>;
  using Children = std::vector<std::pair<std::string, Mirror>>;

  std::shared_ptr<nn::Module> module;
  /// Replaces the parameters, the buffers and the children.
  std::function<void(const Members&, const Members&, const Children&)> reflect;
};

/// Calls `module`, which is a mirror or wraps one. `forward(batch)` is that mirror's forward pass,
/// and its result is returned. Of the inputs, the hooks see only `batch`.
nb::object call_through(nn::Module& module, nb::handle forward, const std::optional<Tensor>& batch);

}  // namespace hearth::python
