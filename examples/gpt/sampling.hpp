#pragma once

#include "model.hpp"

namespace example::gpt {

using Tokens = std::vector<ht::Index>;

/// [tokens, vocabulary], in float32.
ht::Tensor logits_of(Model& model, const Tokens& tokens);

/// Draws the token that follows, from as many of the last ones as the model sees.
ht::Index next_token(Model& model, const Tokens& tokens, double temperature);

}  // namespace example::gpt
