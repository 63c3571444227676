#pragma once

#include <hearth/nn/attention.hpp>

namespace hearth::detail {

/// What attention multiplies the values by, dropout included. 16-bit floats give float32.
Tensor attention_weights(const Tensor& query, const Tensor& key,
                         const nn::AttentionOptions& options);

/// 0 where `allowed`, and minus infinity elsewhere.
Tensor additive_mask(const Tensor& allowed, DType dtype);

/// [batch, tokens, width] as [batch, heads, tokens, width / heads], and back.
Tensor split_heads(const Tensor& x, Index heads);
inline Tensor join_heads(const Tensor& x) { return x.transpose(1, 2).flatten(2); }

/// A MultiheadAttention's settings and parameters.
struct MultiheadCall {
  Index width, heads;
  nn::MultiheadAttentionOptions options;
  bool training;
  Tensor in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias;
};

void check_heads(Index width, Index heads);
/// All of that module but its last projection. `all` are the query, key, value and both masks.
std::vector<Tensor> multihead_attention(std::vector<Tensor> all, const MultiheadCall& call);

}  // namespace hearth::detail
