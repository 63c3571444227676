#pragma once

#include "backend/backend.hpp"

namespace hearth::detail::host {

Backend& backend();

CachingAllocator& memory();

/// Uninitialised working memory for a kernel.
template <class T>
Buffer scratch(Index count) {
  return {memory(), static_cast<std::size_t>(count) * sizeof(T)};
}

// The kernels, a file for each subject. Their calls document them.
void map(const MapCall& call);
void reduce(const ReduceCall& call);
void scan(const ScanCall& call);
void count(const CountCall& call);
void compact(const CompactCall& call);
void take(const TakeCall& call);
void put(const PutCall& call);
void sort(const SortCall& call);
void search(const SearchCall& call);
void tally(const TallyCall& call);
void matmul(const MatmulCall& call);
void max_pool(const PoolCall& call);
void max_pool_backward(const PoolCall& call);
void cross_entropy(const CrossEntropyCall& call);
void update(const UpdateCall& call);

LayerKernels& layer_kernels();
LinalgKernels& linalg_kernels();
FourierKernels& fourier_kernels();
DistanceKernels& distance_kernels();

/// Convolutions of CHWN images, with the batch in the vector lanes.
void direct_conv(const ConvCall& call);
void direct_conv_backward(const ConvBackwardCall& call);
void direct_conv_parameter_gradients(const ConvBackwardCall& call);

/// Convolutions of NHWC float32 images.
void onednn_conv(const ConvCall& call);
void onednn_conv_backward(const ConvBackwardCall& call);
bool suits_winograd(const ConvShape& shape);
void winograd_conv(const ConvCall& call);
void winograd_conv_backward(const ConvBackwardCall& call);

/// The product of float32 matrices.
void onednn_matmul(const MatmulCall& call);

}  // namespace hearth::detail::host
