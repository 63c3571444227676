#include <algorithm>

#include "backend/cuda/operations.hpp"

namespace hearth::detail::cuda {
namespace {

MatrixArgument argument_of(const Matrix& matrix) {
  return {matrix.data, matrix.transposed ? 1 : matrix.leading,
          matrix.transposed ? matrix.leading : 1, matrix.batch_stride};
}

Index tile_count(const MatmulCall& call, Index tile) {
  return call.batch * ceil_div(call.m, tile) * ceil_div(call.n, tile);
}

}  // namespace

bool is_small_matmul(const MatmulCall& call) {
  // An edge tile costs as much as a full one, and finishing a tile about 64 steps of k. The limit
  // is some 10 microseconds on an H100, which is what a call to cuBLAS costs the host.
  constexpr Index max_tile_steps = 320'000;
  return (call.dtype == float32 || call.dtype == float64) && !call.accumulates &&
         tile_count(call, 16) <= max_tile_steps / (call.k + 64);
}

void small_matmul(Launcher& gpu, const MatmulCall& call) {
  const Index tile =
      4 * tile_count(call, 32) >= Index{3} * gpu.context().multiprocessors() ? 32 : 16;
  const Kernel& kernel =
      gpu.kernel(kernels::small_matmul, {call.dtype, tile, !call.a.transposed, call.b.transposed});
  const Index tiles = tile_count(call, tile);
  // Sharing a tile costs a round trip through memory, which pays past a few loads.
  constexpr Index loads_alone = 4;
  const Index depth = matmul_depth(static_cast<int>(tile), itemsize(call.dtype));
  const Index loads = ceil_div(call.k, depth);
  const Index room = std::clamp<Index>(kernel.resident_blocks / 2 / tiles, 1, 32);
  const Index share = depth * ceil_div(loads, loads > loads_alone ? room : 1);
  const Index splits = ceil_div(call.k, share);
  const Buffer partials(gpu.context().memory(),
                        splits > 1 ? tiles * splits * tile * tile * itemsize(call.dtype) : 0);
  const MatmulArguments arguments{.a = argument_of(call.a),
                                  .b = argument_of(call.b),
                                  .c = argument_of(call.c),
                                  .bias = call.bias,
                                  .m = static_cast<int>(call.m),
                                  .n = static_cast<int>(call.n),
                                  .k = static_cast<int>(call.k),
                                  .share = static_cast<int>(share),
                                  .tiles = make_divisor(tiles),
                                  .row_tiles = make_divisor(ceil_div(call.m, tile)),
                                  .column_tiles = make_divisor(ceil_div(call.n, tile)),
                                  .splits = gpu.splits(splits, partials)};
  gpu.launch(kernel, tiles * splits, &arguments);
}

}  // namespace hearth::detail::cuda
