#include <algorithm>
#include <hearth/core/device.hpp>

#include "backend/cuda/cudnn.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::cuda {
namespace {

using namespace dnn;

/// cuDNN's names for the parts of one of the three passes.
struct Pass {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t x, weight, y, convolution, alpha, beta;
};

constexpr Pass forward{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
constexpr Pass backward_data{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};
constexpr Pass backward_weights{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};

cudnnBackendDescriptor_t add_convolution(Graph& graph, const ConvShape& shape) {
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  Descriptor convolution(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  convolution.set_type(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, data_type(compute_dtype(shape.dtype)));
  convolution.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode);
  convolution.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 2);
  convolution.set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, shape.window.padding);
  convolution.set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, shape.window.padding);
  convolution.set(CUDNN_ATTR_CONVOLUTION_DILATIONS, shape.window.dilation);
  convolution.set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, shape.window.stride);
  return graph.keep(std::move(convolution));
}

// cuDNN infers the groups from the channels of x and of the weights.
Graph graph_of(const Pass& pass, const ConvShape& s, int alignment) {
  Graph graph;
  const auto images = [&](Index id, Index count, Index channels, Window::Pair plane) {
    const Shape shape{count, channels, plane[0], plane[1]};
    const Shape strides =
        is_16_bit_float(s.dtype) ? dense_strides(shape, {0, 2, 3, 1}) : row_major_strides(shape);
    return graph.tensor({id, data_type(s.dtype), shape, strides, alignment});
  };
  Descriptor operation(pass.type);
  operation.set_part(pass.x, images(1, s.batch, s.in_channels, s.window.input));
  operation.set_part(pass.weight,
                     images(2, s.out_channels, s.in_channels / s.groups, s.window.kernel));
  operation.set_part(pass.y, images(3, s.batch, s.out_channels, s.window.output));
  operation.set_part(pass.convolution, add_convolution(graph, s));
  const auto set_factors = [&](cudnnBackendAttributeType_t type, auto one, auto zero) {
    operation.set(pass.alpha, type, &one);
    operation.set(pass.beta, type, &zero);
  };
  s.dtype == float64 ? set_factors(CUDNN_TYPE_DOUBLE, 1.0, 0.0)
                     : set_factors(CUDNN_TYPE_FLOAT, 1.0F, 0.0F);
  graph.add(std::move(operation));
  return graph;
}

/// Whether it works at the dtype's full precision.
bool is_exact(const Engine& engine, const Pass& pass, DType dtype) {
  // cuDNN 9 gives this Winograd engine no note, though its errors are five times the others'.
  constexpr Index winograd_for_weights = 17;
  if (&pass == &backward_weights && engine.number == winograd_for_weights) return false;
  return std::ranges::none_of(engine.notes, [dtype](auto note) {
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: return dtype == float32;  // That is, TF32.
      case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
      case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
      case CUDNN_NUMERICAL_NOTE_FFT:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13: return true;
      default: return false;
    }
  });
}

Plan make_plan(Library& library, const Pass& pass, const ConvShape& shape, int alignment,
               const KernelKey& key, Pointers pointers) {
  const Graph graph = graph_of(pass, shape, alignment);
  const bool repeats = is_deterministic() || !is_16_bit_float(shape.dtype);
  const auto accepts = [&](const Engine& engine) {
    return is_exact(engine, pass, shape.dtype) &&
           !(repeats && engine.has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC));
  };
  std::optional<Plan> plan = repeats ? library.first_plan(graph, accepts)
                                     : library.fastest_plan(graph, accepts, key, pointers);
  if (plan) return std::move(*plan);
  fail<DeviceError>(
      "conv2d: cuDNN has no suitable {} algorithm for input {} and weights {}; try a smaller "
      "batch",
      shape.dtype,
      Shape{shape.batch, shape.in_channels, shape.window.input[0], shape.window.input[1]},
      Shape{shape.out_channels, shape.in_channels / shape.groups, shape.window.kernel[0],
            shape.window.kernel[1]});
}

KernelKey key_of(const Pass& pass, const ConvShape& shape, int alignment) {
  KernelKey key = make_key(pass.type, is_deterministic(), alignment, shape.dtype, shape.batch,
                           shape.in_channels, shape.out_channels, shape.groups);
  for (const int axis : {0, 1}) {
    key.push_back(shape.window.input[axis]);
    TemplateArgument::slide(shape.window, axis).append_to(key);
  }
  return key;
}

}  // namespace

void Cudnn::conv(const ConvPassCall& call) {
  const ConvShape& shape = call.shape;
  const Pass& pass =
      *std::array{&forward, &backward_data, &backward_weights}[static_cast<int>(call.pass)];
  Launcher& gpu = library_.gpu();
  const int alignment = common_alignment(pack_bytes, call.x, call.weight, call.y);
  const void* const pointers[] = {call.x, call.weight, call.y};
  const KernelKey key = key_of(pass, shape, alignment);
  library_.run(
      cached_plan(gpu, conv_plans_, key,
                  [&] { return make_plan(library_, pass, shape, alignment, key, pointers); }),
      pointers);
  if (call.bias == nullptr) return;
  if (call.pass != ConvPass::forward) return conv_bias_gradient(gpu, call);
  const Index plane = shape.window.output[0] * shape.window.output[1];
  const Shape extents = is_16_bit_float(shape.dtype)
                            ? Shape{shape.batch * plane, shape.out_channels}
                            : Shape{shape.batch, shape.out_channels, plane};
  add_bias(gpu, shape.dtype, extents, {call.y, row_major_strides(extents)}, call.bias, 1);
}

}  // namespace hearth::detail::cuda
