// Few long lines cannot fill a GPU, so they are cut into chunks: one launch finds the chunks'
// totals, a smaller scan runs over those, and a last launch scans each chunk on from there.

#include <algorithm>

#include "backend/cuda/operations.hpp"

namespace hearth::detail::cuda {

void scan(Launcher& gpu, const ScanCall& call) {
  constexpr Index steps_per_chunk = 4;
  const bool in_order = scans_in_order(call.kind, call.dtype);
  const Index lanes = call.inner == 1 && call.length >= warp_size && !in_order ? warp_size : 1;
  const Kernel& kernel =
      gpu.kernel(kernels::scan, {call.dtype, call.out_dtype, call.kind == ScanKind::prod, lanes});

  const Index lines = call.outer * call.inner;
  const Index step = lanes * scan_depth;
  const Index useful = std::min(kernel.resident_blocks * block_size / (lines * lanes),
                                call.length / (step * steps_per_chunk));
  const Index chunk = round_up(ceil_div(call.length, in_order || useful < 2 ? 1 : useful), step);
  const Index chunks = ceil_div(call.length, chunk);
  const auto launch = [&](void* out, const void* start, const void* running, void* ends) {
    const ScanArguments arguments{.input = call.input,
                                  .out = out,
                                  .outer = call.outer,
                                  .length = call.length,
                                  .inner = call.inner,
                                  .out_length = call.out_length,
                                  .chunks = chunks,
                                  .chunk = chunk,
                                  .start = start,
                                  .running = running,
                                  .ends = ends};
    gpu.launch(kernel, ceil_div(lines * chunks * lanes, block_size), &arguments);
  };
  if (chunks == 1) return launch(call.out, call.start, nullptr, call.end);

  const DType carry = carry_dtype(call.dtype);
  const Buffer totals(gpu.context().memory(), lines * chunks * itemsize(carry));
  launch(nullptr, nullptr, nullptr, totals.data());
  scan(gpu, {call.kind, totals.data(), carry, call.outer, chunks, call.inner, totals.data(), carry,
             chunks, call.start, call.end});
  if (call.out != nullptr) launch(call.out, call.start, totals.data(), nullptr);
}

}  // namespace hearth::detail::cuda
