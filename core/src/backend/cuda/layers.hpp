#pragma once

// Each of these picks a layer's kernels and their grids, and queues them.

#include "backend/cuda/launcher.hpp"
#include "backend/layer_kernels.hpp"

namespace hearth::detail::cuda {

Index mask_bytes(Index rows, Index channels);
void channel_norm(Launcher& gpu, const ChannelNormCall& call);
void channel_norm_backward(Launcher& gpu, const ChannelNormBackwardCall& call);
void row_norm(Launcher& gpu, const RowNormCall& call);
void row_norm_backward(Launcher& gpu, const RowNormBackwardCall& call);
void wide_loss(Launcher& gpu, const WideLossCall& call);
void wide_loss_backward(Launcher& gpu, const WideLossCall& call);
void embedding(Launcher& gpu, const EmbeddingCall& call);
void embedding_backward(Launcher& gpu, const EmbeddingCall& call);

}  // namespace hearth::detail::cuda
