#include "sampling.hpp"

#include <hearth/core/grad_mode.hpp>
#include <hearth/core/tensor_functions.hpp>

namespace example::gpt {

ht::Tensor logits_of(Model& model, const Tokens& tokens) {
  const ht::NoGrad no_grad;
  return model(ht::Tensor::from_vector(tokens)[{ht::newaxis}])[0].astype(ht::float32);
}

ht::Index next_token(Model& model, const Tokens& tokens, double temperature) {
  const ht::Index seen = std::min<ht::Index>(std::ssize(tokens), model.config().n_positions);
  Tokens window(tokens.end() - seen, tokens.end());
  // A GPU's attention is compiled for each length. No token sees the padding behind it.
  if (ht::get_device().is_gpu())
    window.resize(std::min((seen + 63) / 64 * 64, model.config().n_positions));
  const ht::Tensor logits = logits_of(model, window)[seen - 1];
  if (temperature == 0) return argmax(logits).item<ht::Index>();
  // With Gumbel's noise added, the largest logit is a draw from their softmax.
  const ht::Tensor uniform = ht::random::uniform_(ht::Tensor::empty(logits.shape()));
  return argmax(logits - temperature * log(-log(uniform))).item<ht::Index>();
}

}  // namespace example::gpt
