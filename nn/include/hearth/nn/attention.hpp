#pragma once

// Attention and the transformer encoder, with PyTorch's names and defaults. A query that may attend
// to no key gives zeros.

#include <hearth/nn/layers.hpp>

namespace hearth::nn {

struct AttentionOptions {
  /// Broadcasts to the scores, [..., queries, keys]. A bool one is true where a query may attend,
  /// and a floating one is added.
  Tensor attn_mask = {};
  double dropout_p = 0;    ///< Always applied, so pass 0 to evaluate.
  bool is_causal = false;  ///< Query i attends to keys 0 to i, and of those to what a mask allows.
  std::optional<double> scale = std::nullopt;  ///< By default 1 / sqrt(width of a query).
};

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  std::optional<Index> kdim = std::nullopt;  ///< By default `embed_dim`.
  std::optional<Index> vdim = std::nullopt;
  bool batch_first = false;

  // In PyTorch these are arguments of each call.
  bool is_causal = false;     ///< Needs no mask.
  bool need_weights = false;  ///< Adds the attention weights as a second output.
  bool average_attn_weights = true;
};

struct TransformerEncoderLayerOptions {
  Index dim_feedforward = 2048;
  double dropout = 0.1;
  std::string activation = "relu";  ///< Or "gelu".
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;
  bool bias = true;
  bool is_causal = false;  ///< Needs no mask.
};

namespace functional {

/// softmax(query key' * scale + mask) value, for [..., queries, width], [..., keys, width] and
/// [..., keys, any width]. The leading axes broadcast.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

/// The same for [batch, tokens, 3 * width], whose last axis holds the queries, the keys and the
/// values, each head after head. Gives [batch, tokens, width]. The scores are
/// [batch, heads, tokens, tokens].
Tensor self_attention(const Tensor& qkv, Index heads, const AttentionOptions& options = {});

}  // namespace functional

/// Called as `attention(x)`, or as `attention(query, key, value, key_padding_mask, attn_mask)`,
/// where masks may be left out or undefined. Inputs are [tokens, batch, width], or have the batch
/// first, or have none. Here a bool mask is true where attention is forbidden. `key_padding_mask`
/// is [batch, keys], and `attn_mask` [queries, keys] or [batch * heads, queries, keys].
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(Index embed_dim, Index num_heads,
                     const MultiheadAttentionOptions& options = {});
  Tensors forward_many(const Tensors& inputs) override;

  Tensor& in_proj_weight;  ///< With another `kdim` or `vdim`, the next three take its place.
  Tensor& q_proj_weight;
  Tensor& k_proj_weight;
  Tensor& v_proj_weight;
  Tensor& in_proj_bias;
  Linear& out_proj;

 private:
  Index width_;
  Index heads_;
  MultiheadAttentionOptions options_;
};

/// Called as `layer(src, src_mask, src_key_padding_mask)`, with MultiheadAttention's masks.
class TransformerEncoderLayer : public Module {
 public:
  TransformerEncoderLayer(Index d_model, Index nhead,
                          const TransformerEncoderLayerOptions& options = {});
  Tensors forward_many(const Tensors& inputs) override;

  /// A layer with these options and a copy of these parameters.
  std::shared_ptr<TransformerEncoderLayer> clone() const;

  MultiheadAttention& self_attn;
  Linear& linear1;
  Linear& linear2;
  Module& norm1;
  Module& norm2;

 private:
  Index width_;
  Index heads_;
  TransformerEncoderLayerOptions options_;
};

/// Copies of a layer, and then `norm` if there is one. Called as the layer is.
class TransformerEncoder : public Module {
 public:
  TransformerEncoder(const TransformerEncoderLayer& encoder_layer, Index num_layers,
                     std::shared_ptr<Module> norm = nullptr);
  Tensors forward_many(const Tensors& inputs) override;

  ModuleList& layers;

 private:
  Module* norm_ = nullptr;
};

}  // namespace hearth::nn
