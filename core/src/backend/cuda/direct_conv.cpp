#include <algorithm>

#include "backend/cuda/operations.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::cuda {
namespace {

Index area(Window::Pair sides) { return sides[0] * sides[1]; }

/// The largest divisor of `count` up to `limit`, and 1 at least.
Index largest_divisor(Index count, Index limit) {
  Index divisor = std::clamp<Index>(limit, 1, count);
  while (count % divisor != 0) --divisor;
  return divisor;
}

ConvArguments arguments_for(const ConvPassCall& call) {
  const ConvShape& shape = call.shape;
  return {.x = call.x,
          .weight = call.weight,
          .y = call.y,
          .bias = call.bias,
          .batch = static_cast<int>(shape.batch),
          .groups = static_cast<int>(shape.groups),
          .x_height = make_divisor(shape.window.input[0]),
          .x_width = make_divisor(shape.window.input[1]),
          .y_height = make_divisor(shape.window.output[0]),
          .y_width = make_divisor(shape.window.output[1]),
          .splits = {}};
}

void conv_image(Launcher& gpu, const ConvShape& shape, bool backward,
                const ConvArguments& arguments) {
  const Window& window = shape.window;
  const Index in = shape.in_channels / shape.groups;
  const Index out = shape.out_channels / shape.groups;
  const Index channels = backward ? shape.in_channels : shape.out_channels;
  const Index pixel_blocks =
      ceil_div(shape.batch * area(backward ? window.input : window.output), block_size);
  // More channels to a thread share more loads, as long as there are blocks for the whole GPU.
  constexpr Index max_tile = 8;
  const Index spare = 4 * pixel_blocks * channels / (Index{7} * gpu.context().multiprocessors());
  const Index tile = largest_divisor(backward ? in : out, std::min(max_tile, spare));
  gpu.launch(gpu.kernel(kernels::conv_image,
                        {shape.dtype, backward, in, out, tile, TemplateArgument::slide(window, 0),
                         TemplateArgument::slide(window, 1)}),
             pixel_blocks * (channels / tile), &arguments);
}

void conv_weights(Launcher& gpu, const ConvShape& shape, ConvArguments arguments) {
  constexpr Index max_taps = 31;
  constexpr Index max_tile = 4;
  constexpr Index pixels_per_thread = 4;
  const Window& window = shape.window;
  const Index in = shape.in_channels / shape.groups;
  const Index out = shape.out_channels / shape.groups;
  const Index tap_tiles = ceil_div(area(window.kernel), max_taps);
  const Index taps = ceil_div(area(window.kernel), tap_tiles);
  const Index tile = largest_divisor(out, std::min(max_tile, max_conv_sums / (taps + 1)));
  const Kernel& kernel = gpu.kernel(
      kernels::conv_weights, {shape.dtype, in, out, tile, taps, TemplateArgument::slide(window, 0),
                              TemplateArgument::slide(window, 1)});

  const Index tiles = shape.out_channels / tile * in * tap_tiles;
  const Index useful = ceil_div(shape.batch * area(window.output), block_size * pixels_per_thread);
  const Index splits = std::clamp<Index>(kernel.resident_blocks / tiles, 1, useful);
  const Buffer partials(gpu.context().memory(),
                        splits > 1 ? tiles * splits * max_conv_sums * itemsize(shape.dtype) : 0);
  arguments.splits = gpu.splits(splits, partials);
  gpu.launch(kernel, tiles * splits, &arguments);
}

}  // namespace

bool is_direct_conv(const ConvPassCall& call) {
  const ConvShape& shape = call.shape;
  if (is_16_bit_float(shape.dtype)) return false;
  const Index taps = area(shape.window.kernel);
  const Index weights = shape.in_channels / shape.groups * shape.out_channels * taps;
  // Measured on an H100. cuDNN's faithful kernels for the weights catch up much later, as long as
  // ours has its best ratio of products to loads.
  const bool at_its_best = call.pass == ConvPass::backward_weights && taps >= 8 && taps < 16;
  const Index max_group_weights = at_its_best ? 40'000 : 2560;
  constexpr Index max_taps = 128;
  const Index elements = shape.batch * std::max(shape.in_channels * area(shape.window.input),
                                                shape.out_channels * area(shape.window.output));
  // Half of the 32-bit range leaves room for the strides of the kernels' loops.
  return weights / shape.groups <= max_group_weights && taps <= max_taps &&
         index_dtype(2 * std::max(elements, weights)) == int32;
}

void direct_conv(Launcher& gpu, const ConvPassCall& call) {
  if (call.pass == ConvPass::backward_weights) {
    conv_weights(gpu, call.shape, arguments_for(call));
  } else {
    conv_image(gpu, call.shape, call.pass == ConvPass::backward_data, arguments_for(call));
  }
}

void conv_bias_gradient(Launcher& gpu, const ConvPassCall& call) {
  const ConvShape& shape = call.shape;
  if (is_16_bit_float(shape.dtype)) {
    return reduce(gpu,
                  {ReduceKind::sum, call.y, shape.dtype, 1, shape.batch * area(shape.window.output),
                   shape.out_channels, call.bias, shape.dtype});
  }
  const Index planes = shape.batch * shape.out_channels;
  const Buffer sums(gpu.context().memory(), planes * sizeof(double));
  reduce(gpu, {ReduceKind::sum, call.y, shape.dtype, planes, area(shape.window.output), 1,
               sums.data(), float64});
  reduce(gpu, {ReduceKind::sum, sums.data(), float64, 1, shape.batch, shape.out_channels, call.bias,
               shape.dtype});
}

}  // namespace hearth::detail::cuda
