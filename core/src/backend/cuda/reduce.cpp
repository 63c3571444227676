#include <algorithm>

#include "backend/cuda/operations.hpp"

namespace hearth::detail::cuda {
namespace {

/// A thread is worth adding while each has more loads than this to make.
constexpr Index loads_per_thread = 4;
/// Splitting between blocks costs a round trip through memory, so it needs more.
constexpr Index loads_per_split = 16;
/// More columns to a thread would cost more in registers than wider loads gain.
constexpr int max_column_width = 4;
constexpr int packs_per_cache_line = 8;

const Kernel& kernel_for(Launcher& gpu, const ReduceCall& call, bool rows, Index width) {
  using enum ReduceKind;
  const ReduceKind kind = call.kind;
  if (kind == moments) return gpu.kernel(kernels::reduce_moments, {call.dtype, rows, width});
  if (kind == sum || kind == prod) {
    const bool averages_integers = call.scale != 1 && is_integer(call.dtype);
    return gpu.kernel(kernels::reduce_total,
                      {call.dtype, call.out_dtype, kind == prod, averages_integers, rows, width});
  }
  return gpu.kernel(kernels::reduce_extreme,
                    {call.dtype, kind == max || kind == argmax, rows, width});
}

int width_for(const ReduceCall& call) {
  const int size = itemsize(call.dtype);
  if (call.inner == 1) return common_alignment(size, call.input) == size ? pack_bytes / size : 1;
  const int bytes = std::min(pack_bytes, max_column_width * size);
  return common_alignment(bytes, call.input, call.inner * size) == bytes ? bytes / size : 1;
}

/// The threads to a line. Merging lanes costs time, so there are only as many as it takes to read
/// whole cache lines and to fill the GPU.
int lanes_per_line(bool rows, Index lines, Index loads, Index resident_blocks) {
  const int useful = lanes_for(ceil_div(loads, loads_per_thread), block_size);
  const int to_fill = lanes_for(ceil_div(4 * resident_blocks * block_size, lines), block_size);
  if (rows) return std::min(useful, std::max(to_fill, packs_per_cache_line));
  const bool is_large = lines * loads > resident_blocks * block_size;
  const int side_by_side = lanes_for(lines, is_large ? warp_size : packs_per_cache_line);
  return std::min({useful, to_fill, block_size / side_by_side});
}

struct Grid {
  int lanes;
  Index tiles, splits;

  Index blocks() const { return tiles * splits; }
};

Grid choose_grid(bool rows, Index lines, Index loads, Index resident_blocks) {
  const auto with_lanes = [&](int lanes) {
    const Index tiles = ceil_div(lines, block_size / lanes);
    const Index splits = std::min(resident_blocks / tiles, loads / lanes / loads_per_split);
    return Grid{lanes, tiles, std::max<Index>(1, splits)};
  };
  const Grid grid = with_lanes(lanes_per_line(rows, lines, loads, resident_blocks));
  // Many tiles of columns may divide the GPU badly, and half as many leave less of it idle.
  constexpr Index many_tiles = 16;
  if (rows || grid.lanes == 1 || grid.tiles < many_tiles) return grid;
  const Grid wider = with_lanes(grid.lanes / 2);
  return 8 * wider.blocks() > 9 * grid.blocks() ? wider : grid;
}

}  // namespace

void reduce(Launcher& gpu, const ReduceCall& call) {
  const bool rows = call.inner == 1;
  const int width = width_for(call);
  const Kernel& kernel = kernel_for(gpu, call, rows, width);

  const Index results = call.outer * call.inner;
  const Index lines = rows ? results : results / width;
  const Index loads = rows ? ceil_div(call.length, width) : call.length;
  const auto [lanes, tiles, splits] = choose_grid(rows, lines, loads, kernel.resident_blocks);

  const Buffer partials(gpu.context().memory(),
                        splits > 1 ? splits * results * max_reducer_bytes : 0);
  const bool has_second = call.kind != ReduceKind::min && call.kind != ReduceKind::max;
  const ReduceArguments arguments{.input = call.input,
                                  .out = call.out,
                                  .second = has_second ? call.second : nullptr,
                                  .outer = call.outer,
                                  .length = call.length,
                                  .inner = call.inner,
                                  .scale = call.scale,
                                  .lanes = lanes,
                                  .splits = gpu.splits(splits, partials)};
  gpu.launch(kernel, tiles * splits, &arguments);
}

}  // namespace hearth::detail::cuda
