#include <hearth/core/random.hpp>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/attention.hpp>
#include <hearth/nn/normalization.hpp>
#include <hearth/nn/sharding.hpp>

#include "base/check.hpp"

namespace hearth::nn {
namespace {

using detail::fail;

MultiheadAttentionOptions attention_options(const TransformerEncoderLayerOptions& options) {
  if (options.activation != "relu" && options.activation != "gelu") {
    fail<ValueError>(R"(TransformerEncoderLayer: activation must be "relu" or "gelu", not "{}")",
                     options.activation);
  }
  return {.dropout = options.dropout,
          .bias = options.bias,
          .batch_first = options.batch_first,
          .is_causal = options.is_causal};
}

LayerNormOptions norm_options(const TransformerEncoderLayerOptions& options) {
  return {
      .eps = options.layer_norm_eps, .bias = options.bias, .autocast_result = options.norm_first};
}

/// The source and both masks.
Module::Tensors with_masks(const char* op, Module::Tensors inputs) {
  if (inputs.empty() || inputs.size() > 3) {
    fail<TypeError>("{}: expected a source and up to two masks, not {} inputs", op, inputs.size());
  }
  inputs.resize(3);
  return inputs;
}

}  // namespace

TransformerEncoderLayer::TransformerEncoderLayer(Index d_model, Index nhead,
                                                 const TransformerEncoderLayerOptions& options)
    : self_attn(add<MultiheadAttention>("self_attn", d_model, nhead, attention_options(options))),
      linear1(
          add<Linear>("linear1", d_model, options.dim_feedforward, LinearOptions{options.bias})),
      linear2(
          add<Linear>("linear2", options.dim_feedforward, d_model, LinearOptions{options.bias})),
      norm1(add<LayerNorm>("norm1", d_model, norm_options(options))),
      norm2(add<LayerNorm>("norm2", d_model, norm_options(options))),
      width_(d_model),
      heads_(nhead),
      options_(options) {}

Module::Tensors TransformerEncoderLayer::forward_many(const Tensors& inputs) {
  const Tensors all = with_masks("TransformerEncoderLayer", inputs);
  const auto drop = [&](const Tensor& x) {
    return functional::dropout(x, options_.dropout, is_training());
  };
  const auto attend = [&](const Tensor& x) { return drop(self_attn(x, x, x, all[2], all[1])); };
  const auto feed_forward = [&](const Tensor& x) {
    const Tensor hidden = linear1(x);
    return drop(
        linear2(drop(options_.activation == "gelu" ? functional::gelu(hidden) : relu(hidden))));
  };
  if (options_.norm_first) {
    const Tensor x = all[0] + attend(norm1(all[0]));
    return {x + feed_forward(norm2(x))};
  }
  const Tensor x = norm1(all[0] + attend(all[0]));
  return {norm2(x + feed_forward(x))};
}

std::shared_ptr<TransformerEncoderLayer> TransformerEncoderLayer::clone() const {
  // As in PyTorch, a copy uses up no random numbers.
  const random::State streams = random::get_state();
  auto copy = std::make_shared<TransformerEncoderLayer>(width_, heads_, options_);
  random::set_state(streams);
  copy->to(linear1.weight.device()).to(linear1.weight.dtype()).train(is_training());
  const std::vector<NamedTensor> sources = named_tensors();
  const std::vector<NamedTensor> targets = copy->named_tensors();
  for (std::size_t k = 0; k < sources.size(); ++k) {
    const Tensor& source = sources[k].tensor;
    const Tensor& target = targets[k].tensor;
    target.requires_grad_(source.requires_grad());
    const GatheredParameters whole({source, target});
    target.detach().copy_(source.detach());
  }
  return copy;
}

TransformerEncoder::TransformerEncoder(const TransformerEncoderLayer& encoder_layer,
                                       Index num_layers, std::shared_ptr<Module> norm)
    : layers(add<ModuleList>("layers")) {
  if (num_layers < 1) {
    fail<ValueError>("TransformerEncoder: num_layers must be at least 1, not {}", num_layers);
  }
  for (Index k = 0; k < num_layers; ++k) layers.append(encoder_layer.clone());
  if (norm) norm_ = &register_module("norm", std::move(norm));
}

Module::Tensors TransformerEncoder::forward_many(const Tensors& inputs) {
  const Tensors all = with_masks("TransformerEncoder", inputs);
  Tensor x = all[0];
  for (Module& layer : layers) x = layer(x, all[1], all[2]);
  return {norm_ != nullptr ? (*norm_)(x) : x};
}

}  // namespace hearth::nn
