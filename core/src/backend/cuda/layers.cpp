#include "backend/cuda/layers.hpp"

#include <algorithm>

#include "backend/cuda/kernels/layer_arguments.hpp"
#include "backend/cuda/operations.hpp"

namespace hearth::detail::cuda {
namespace {

static_assert(ChannelNorm::channel_step == channel_pack && RowNorm::width_step == row_pack);

/// How the channels are cut among blocks.
struct Tiling {
  Tiling(Index rows, Index channels)
      : is_small(rows <= most_small_rows),
        lanes(lanes_for(channels / channel_pack, is_small ? 1 : 8)),
        tiles(ceil_div(channels / channel_pack, lanes)) {}

  /// Up to here, a second launch and merging the blocks' sums cost more than narrow tiles do.
  static constexpr Index most_small_rows = 2048;

  bool is_small;
  int lanes;
  Index tiles;
};

ChannelNormArguments arguments_of(const ChannelNorm& norm) {
  ChannelNormArguments arguments{};
  arguments.x = norm.x;
  arguments.mask = norm.mask;
  arguments.weight = norm.weight;
  arguments.statistics = norm.statistics;
  arguments.rows = norm.rows;
  arguments.channels = static_cast<int>(norm.channels);
  return arguments;
}

void run_tiles(Launcher& gpu, const KernelTemplate& which, DType dtype, ChannelNormArguments a) {
  const Tiling tiling(a.rows, a.channels);
  a.tiles = static_cast<int>(tiling.tiles);
  const Index chunks = ceil_div(a.rows, Index{block_size} / tiling.lanes * channel_depth);
  const auto launch = [&](int work) {
    const Kernel& kernel =
        gpu.kernel(which, {dtype, tiling.lanes, work, a.mask != nullptr, a.residual != nullptr});
    const Index most = tiling.is_small ? 1 : std::max<Index>(kernel.resident_blocks / a.tiles, 1);
    // No block takes more turns than it must, and none is left with far fewer.
    const Index splits = ceil_div(chunks, ceil_div(chunks, most));
    const Index sums =
        work == channel_sums ? splits * a.tiles * tiling.lanes * 2 * channel_pack : 0;
    const Buffer partials(gpu.context().memory(), sums * sizeof(float));
    a.splits = gpu.splits(splits, partials);
    gpu.launch(kernel, splits * a.tiles, &a);
  };
  if (tiling.is_small) return launch(channel_sums + channel_result);
  launch(channel_sums);
  launch(channel_result);
}

/// The kernel for these rows, and the blocks to run it on.
std::pair<const Kernel*, Index> row_kernel(Launcher& gpu, const KernelTemplate& which,
                                           const RowNorm& norm) {
  constexpr Index packs_per_thread = 4;
  const Index packs = norm.width / row_pack;
  const int lanes = lanes_for(ceil_div(packs, packs_per_thread), block_size);
  const Kernel& kernel =
      gpu.kernel(which, {norm.dtype, norm.y_dtype, lanes, ceil_div(packs, lanes), norm.centered});
  return {&kernel, std::min(ceil_div(norm.rows, block_size / lanes), kernel.resident_blocks)};
}

void run_wide_loss(Launcher& gpu, const KernelTemplate& which, const WideLossCall& call) {
  const int size = itemsize(call.dtype);
  const int bytes = common_alignment(pack_bytes, call.logits, call.dlogits, call.leading * size);
  const WideLossArguments arguments{
      call.logits, call.labels,  call.statistics, call.losses,       call.dlogits,
      call.rows,   call.classes, call.leading,    call.ignore_index, gpu.label_fault()};
  gpu.launch(gpu.kernel(which, {call.dtype, bytes / size}), call.rows, &arguments);
}

void run_embedding(Launcher& gpu, const KernelTemplate& which, const EmbeddingCall& call) {
  const int size = itemsize(call.dtype);
  const int width = common_alignment(pack_bytes, call.table, call.rows, call.width * size) / size;
  const EmbeddingArguments arguments{call.table,  call.indices,    call.rows,
                                     call.places, call.table_rows, call.width / width,
                                     call.count,  call.padding,    gpu.label_fault()};
  gpu.launch(gpu.kernel(which, {call.dtype, width}),
             ceil_div(call.count * arguments.packs, block_size), &arguments);
}

}  // namespace

Index mask_bytes(Index rows, Index channels) {
  const Tiling tiling(rows, channels);
  return rows * tiling.tiles * tiling.lanes;
}

void channel_norm(Launcher& gpu, const ChannelNormCall& call) {
  ChannelNormArguments arguments = arguments_of(call.norm);
  arguments.out = call.y;
  arguments.residual = const_cast<void*>(call.residual);
  arguments.bias = call.bias;
  arguments.running_mean = call.running_mean;
  arguments.running_var = call.running_var;
  arguments.batches = call.batches;
  arguments.momentum = static_cast<float>(call.momentum);
  arguments.eps = static_cast<float>(call.eps);
  run_tiles(gpu, kernels::channel_norm, call.norm.dtype, arguments);
}

void channel_norm_backward(Launcher& gpu, const ChannelNormBackwardCall& call) {
  ChannelNormArguments arguments = arguments_of(call.norm);
  arguments.dy = call.dy;
  arguments.out = call.dx;
  arguments.residual = call.dresidual;
  arguments.dweight = call.dweight;
  arguments.dbias = call.dbias;
  run_tiles(gpu, kernels::channel_norm_backward, call.norm.dtype, arguments);
}

void row_norm(Launcher& gpu, const RowNormCall& call) {
  const RowNorm& norm = call.norm;
  const auto [kernel, blocks] = row_kernel(gpu, kernels::row_norm, norm);
  const RowNormArguments arguments{norm.x,
                                   nullptr,
                                   call.y,
                                   norm.weight,
                                   call.bias,
                                   norm.statistics,
                                   nullptr,
                                   norm.rows,
                                   static_cast<int>(norm.width),
                                   static_cast<float>(call.eps)};
  gpu.launch(*kernel, blocks, &arguments);
}

void row_norm_backward(Launcher& gpu, const RowNormBackwardCall& call) {
  const RowNorm& norm = call.norm;
  const auto [kernel, blocks] = row_kernel(gpu, kernels::row_norm_backward, norm);
  const Buffer partials(gpu.context().memory(), blocks * 2 * norm.width * sizeof(float));
  const RowNormArguments arguments{norm.x,
                                   call.dy,
                                   call.dx,
                                   norm.weight,
                                   nullptr,
                                   norm.statistics,
                                   partials.data<float>(),
                                   norm.rows,
                                   static_cast<int>(norm.width),
                                   0,
                                   call.addend};
  gpu.launch(*kernel, blocks, &arguments);
  reduce(gpu, {ReduceKind::sum, partials.data(), float32, 1, blocks, 2 * norm.width, call.sums,
               float32});
}

void wide_loss(Launcher& gpu, const WideLossCall& call) {
  run_wide_loss(gpu, kernels::wide_loss, call);
}

void wide_loss_backward(Launcher& gpu, const WideLossCall& call) {
  run_wide_loss(gpu, kernels::wide_loss_backward, call);
}

void embedding(Launcher& gpu, const EmbeddingCall& call) {
  run_embedding(gpu, kernels::embed, call);
}

void embedding_backward(Launcher& gpu, const EmbeddingCall& call) {
  run_embedding(gpu, kernels::embed_backward, call);
}

}  // namespace hearth::detail::cuda
