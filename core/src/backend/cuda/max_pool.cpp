#include <algorithm>

#include "backend/cuda/operations.hpp"

namespace hearth::detail::cuda {
namespace {

/// Runs a thread for each pack of the `written` plane.
void pool(Launcher& gpu, const KernelTemplate& which, const PoolCall& call, Window::Pair written) {
  const Window& window = call.window;
  const int size = itemsize(call.dtype);
  const int width = common_alignment(pack_bytes, call.image, call.pooled, call.inner * size) / size;
  const Index inner = call.inner / width;
  const auto elements = [&](Window::Pair plane) {
    return call.outer * plane[0] * plane[1] * inner;
  };
  const DType index = index_dtype(std::max(elements(window.input), elements(window.output)));
  const PoolArguments arguments{.image = call.image,
                                .pooled = call.pooled,
                                .positions = call.positions,
                                .total = elements(written),
                                .inner = make_divisor(inner),
                                .image_height = make_divisor(window.input[0]),
                                .image_width = make_divisor(window.input[1]),
                                .pooled_height = make_divisor(window.output[0]),
                                .pooled_width = make_divisor(window.output[1])};
  gpu.launch(gpu.kernel(which, {call.dtype, width, index, TemplateArgument::slide(window, 0),
                                TemplateArgument::slide(window, 1)}),
             ceil_div(arguments.total, block_size), &arguments);
}

}  // namespace

void max_pool(Launcher& gpu, const PoolCall& call) {
  pool(gpu, kernels::max_pool, call, call.window.output);
}

void max_pool_backward(Launcher& gpu, const PoolCall& call) {
  pool(gpu, kernels::max_pool_backward, call, call.window.input);
}

}  // namespace hearth::detail::cuda
