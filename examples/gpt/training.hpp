#pragma once

#include "options.hpp"

namespace example::gpt {

/// Trains on `options.text`, and returns the weights in float32. Collective.
ht::StateDict train(Model& model, const Options& options);

}  // namespace example::gpt
