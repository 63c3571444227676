#pragma once

// Each of these picks a kernel and its grid, and queues it.

#include "backend/cuda/launcher.hpp"

namespace hearth::detail::cuda {

void map(Launcher& gpu, const MapCall& call);
void reduce(Launcher& gpu, const ReduceCall& call);
void scan(Launcher& gpu, const ScanCall& call);
void count(Launcher& gpu, const CountCall& call);
void compact(Launcher& gpu, const CompactCall& call);
void take(Launcher& gpu, const TakeCall& call);
void put(Launcher& gpu, const PutCall& call);
void sort(Launcher& gpu, const SortCall& call);
void search(Launcher& gpu, const SearchCall& call);
void tally(Launcher& gpu, const TallyCall& call);
void max_pool(Launcher& gpu, const PoolCall& call);
void max_pool_backward(Launcher& gpu, const PoolCall& call);
void cross_entropy(Launcher& gpu, const CrossEntropyCall& call);

/// Adds `bias` along one axis of `data`, in place.
void add_bias(Launcher& gpu, DType dtype, const Shape& shape, const MapOperand& data,
              const void* bias, int axis);

/// Whether our own kernel beats cuBLAS, whose fixed cost outweighs a small product.
bool is_small_matmul(const MatmulCall& call);
void small_matmul(Launcher& gpu, const MatmulCall& call);

enum class ConvPass : std::uint8_t { forward, backward_data, backward_weights };

/// One pass of a convolution. It writes y, x or the weights, and reads the others.
struct ConvPassCall {
  ConvPass pass;
  const ConvShape& shape;
  void* x;
  void* weight;
  void* y;
  void* bias;  ///< Added to y, or written with the weights. May be null.
};

/// Whether our own kernels beat cuDNN, whose tiles are mostly padding for few channels.
bool is_direct_conv(const ConvPassCall& call);
void direct_conv(Launcher& gpu, const ConvPassCall& call);
/// Writes `bias` alone, as the pass for the weights would.
void conv_bias_gradient(Launcher& gpu, const ConvPassCall& call);

}  // namespace hearth::detail::cuda
