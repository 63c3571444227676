#pragma once

// Layers as a GPU's own kernels. Each takes checked operands, and returns an undefined tensor for
// those that it has no kernel for.

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// Over the last `width` values: a layer norm if `centered`, and otherwise an RMS norm.
Tensor fused_row_norm(const char* op, const Tensor& x, Index width, const Tensor& weight,
                      const Tensor& bias, double eps, bool centered, DType result);

/// The float32 cross-entropy of each row of [rows, classes] logits, for contiguous int64 labels.
Tensor fused_row_losses(const Tensor& logits, const Tensor& labels, Index ignore_index);

/// The rows of `table` for int64 indices on its device. That of `padding` gets no gradient.
Tensor fused_embedding(const Tensor& indices, const Tensor& table, Index padding);

/// For [batch, heads, tokens, width] operands of one dtype.
Tensor fused_attention(const Tensor& q, const Tensor& k, const Tensor& v, double scale,
                       bool causal);
/// From [batch, tokens, 3 * heads * width] to [batch, tokens, heads * width], without a copy.
Tensor fused_self_attention(const Tensor& qkv, Index heads, double scale, bool causal);

}  // namespace hearth::detail
