#pragma once

// The arguments of the kernels that layer_kernels.hpp describes.

#include "backend/cuda/kernels/arguments.hpp"

namespace hearth::detail::cuda {

/// A thread takes this many neighbouring channels, from this many rows at a time.
constexpr int channel_pack = 8;
constexpr int channel_depth = 4;

/// What one launch does. Small arrays take one launch, in which a block has all rows of its tile.
constexpr int channel_sums = 1;
constexpr int channel_result = 2;

struct ChannelNormArguments {
  const void* x;
  const void* dy;
  void* out;       ///< y, or dx.
  void* residual;  ///< Read by the forward pass. The backward pass writes its gradient here.
  unsigned char* mask;
  const float* weight;
  const float* bias;
  float* statistics;
  float* running_mean;
  float* running_var;
  Index* batches;
  float* dweight;
  float* dbias;
  Index rows;
  int channels, tiles;
  float momentum, eps;
  Splits splits;
};

constexpr int row_pack = 4;

struct RowNormArguments {
  const void* x;
  const void* dy;
  void* out;  ///< y, or dx.
  const float* weight;
  const float* bias;
  float* statistics;
  float* partials;  ///< [blocks, 2, width]
  Index rows;
  int width;
  float eps;
  const void* addend = nullptr;
};

struct WideLossArguments {
  const void* logits;
  const Index* labels;
  float* statistics;
  float* losses;
  void* dlogits;
  Index rows, classes, leading, ignore_index;
  LabelFault* fault;
};

struct EmbeddingArguments {
  void* table;
  const Index* indices;
  void* rows;
  const Index* places;
  Index table_rows, packs, count, padding;
  LabelFault* fault;
};

}  // namespace hearth::detail::cuda
