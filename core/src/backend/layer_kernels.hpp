#pragma once

// Kernels that do a whole layer's work in few passes. Callers have checked the arguments, and no
// extent is 0.

#include "backend/kernel_calls.hpp"

namespace hearth::detail {

/// These kernels take arrays that are aligned to this many bytes. Parameters need not be.
inline constexpr int layer_alignment = 32;

/// Batch normalisation of a contiguous [rows, channels] array, by its own statistics.
struct ChannelNorm {
  static constexpr int channel_step = 8;  ///< `channels` is a multiple of it.

  DType dtype;  ///< float32, or on a GPU a 16-bit float.
  Index rows, channels;
  const void* x;
  const float* weight;  ///< May be null.
  float* statistics;    ///< [2, channels]: the means, and the inverse deviations.
  /// If not null, the result is rectified, and this keeps where. It has `mask_bytes`.
  std::uint8_t* mask;
};

/// y = relu(norm(x) + residual). Writes the statistics and the mask. All but `y` may be null.
struct ChannelNormCall {
  ChannelNorm norm;
  const float* bias;
  const void* residual;
  void* y;
  float* running_mean;
  float* running_var;
  Index* batches;  ///< Is raised by 1.
  double momentum, eps;
};

/// Only `dresidual` may be null.
struct ChannelNormBackwardCall {
  ChannelNorm norm;
  const void* dy;
  void* dx;
  void* dresidual;
  float* dweight;
  float* dbias;
};

class LayerKernels {
 public:
  virtual ~LayerKernels() = default;

  virtual Index mask_bytes(Index rows, Index channels) = 0;
  virtual void channel_norm(const ChannelNormCall& call) = 0;
  virtual void channel_norm_backward(const ChannelNormBackwardCall& call) = 0;
};

/// Normalises each row of a contiguous [rows, width] array of floats of at most 32 bits.
struct RowNorm {
  static constexpr int width_step = 4;
  static constexpr Index max_width = 8192;

  DType dtype, y_dtype;
  Index rows, width;
  bool centered;  ///< Layer norm, and not RMS norm.
  const void* x;
  const float* weight;  ///< May be null.
  float* statistics;    ///< [2, rows]: the means, and the inverse deviations.
};

struct RowNormCall {
  RowNorm norm;
  const float* bias;  ///< May be null.
  double eps;
  void* y;
};

struct RowNormBackwardCall {
  RowNorm norm;
  const void* dy;
  const void* addend;  ///< Is added to `dx`. May be null.
  void* dx;
  float* sums;  ///< [2, width]: the gradients of the weight and of the bias.
};

/// Cross-entropy of long rows of floats of at most 32 bits, which need no alignment. Labels are
/// treated as in CrossEntropyCall.
struct WideLossCall {
  DType dtype;
  Index rows, classes;
  Index leading;  ///< From one row to the next, in `logits` and in `dlogits`.
  const void* logits;
  const Index* labels;
  Index ignore_index;
  /// [2, rows]: each row's largest logit, and the log of the sum of its softmax's terms.
  float* statistics;
  float* losses;  ///< Written by the forward pass. The backward pass reads their gradients here.
  void* dlogits = nullptr;
};

/// Looks up contiguous rows of a floating table, which need no alignment. An index outside it is an
/// IndexError at the next synchronisation.
struct EmbeddingCall {
  DType dtype;
  Index table_rows, width, count;
  void* table;  ///< The backward pass writes the gradients of the rows in use here.
  const Index* indices;
  void* rows;  ///< Written by the forward pass. The backward pass reads their gradient here.
  // For the backward pass, whose indices are sorted.
  const Index* places = nullptr;  ///< Where each index was.
  Index padding = -1;             ///< A row that gets no gradient.
};

/// [batch, heads, tokens, width] values, of which the last axis is contiguous.
struct Heads {
  void* data = nullptr;
  std::array<Index, 3> strides = {};
};

/// softmax(scale q k') v, in a 16-bit float. Strides are multiples of `width_step`, and the data is
/// aligned to as many elements. Each gradient has the strides of what it belongs to.
struct AttentionCall {
  static constexpr int width_step = 8;

  DType dtype;
  Index batch, heads, queries, keys, width;
  bool causal;
  float scale;
  Heads q, k, v, out;
  float* statistics;  ///< [batch, heads, queries]
  void* dq = nullptr;
  void* dk = nullptr;
  void* dv = nullptr;
  const void* dout = nullptr;
};

/// What only a GPU has. The CPU composes these layers from other kernels.
class GpuLayerKernels : public LayerKernels {
 public:
  virtual void row_norm(const RowNormCall& call) = 0;
  virtual void row_norm_backward(const RowNormBackwardCall& call) = 0;
  virtual void wide_loss(const WideLossCall& call) = 0;
  virtual void wide_loss_backward(const WideLossCall& call) = 0;
  virtual void embedding(const EmbeddingCall& call) = 0;
  virtual void embedding_backward(const EmbeddingCall& call) = 0;
  /// Whether there are kernels for these sizes and strides.
  virtual bool attends(const AttentionCall& call, bool with_backward) = 0;
  virtual void attention(const AttentionCall& call) = 0;
  virtual void attention_backward(const AttentionCall& call) = 0;
};

}  // namespace hearth::detail
