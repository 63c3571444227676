#include <cudnn.h>

#include <algorithm>
#include <vector>

#include "backend/cuda/libraries.hpp"
#include "base/check.hpp"

namespace hearth::detail::cuda {
namespace {

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char detail[512] = "";
  cudnnGetLastErrorString(detail, sizeof detail);
  fail<DeviceError>("conv2d: cuDNN failed: {} {}", cudnnGetErrorString(status), &detail[0]);
}

/// An object of cuDNN's graph interface: a set of attributes, finalized before use.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type)
      : handle_(nullptr, cudnnBackendDestroyDescriptor) {
    cudnnBackendDescriptor_t handle = nullptr;
    check(cudnnBackendCreateDescriptor(type, &handle));
    handle_.reset(handle);
  }

  cudnnBackendDescriptor_t handle() const { return handle_.get(); }

  void set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const void* values,
           Index count = 1) const {
    check(cudnnBackendSetAttribute(handle(), name, type, count, values));
  }
  void set(cudnnBackendAttributeName_t name, std::span<const Index> values) const {
    set(name, CUDNN_TYPE_INT64, values.data(), std::ssize(values));
  }
  void set(cudnnBackendAttributeName_t name, Index value) const {
    set(name, CUDNN_TYPE_INT64, &value);
  }
  void set(cudnnBackendAttributeName_t name, const Descriptor& part) const {
    cudnnBackendDescriptor_t value = part.handle();
    set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &value);
  }

  /// Returns how many values there are.
  Index get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, void* values,
            Index capacity = 1) const {
    Index count = 0;
    check(cudnnBackendGetAttribute(handle(), name, type, capacity, &count, values));
    return count;
  }

  void finalize() const { check(cudnnBackendFinalize(handle())); }
  /// For choices that cuDNN may turn down.
  bool try_finalize() const { return cudnnBackendFinalize(handle()) == CUDNN_STATUS_SUCCESS; }

 private:
  std::unique_ptr<std::remove_pointer_t<cudnnBackendDescriptor_t>,
                  decltype(&cudnnBackendDestroyDescriptor)>
      handle_;
};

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

/// Of x, the weights and y.
constexpr Index tensor_ids[] = {1, 2, 3};

cudnnDataType_t data_type(DType dtype) {
  return dtype == float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

Descriptor make_tensor(Index id, DType dtype, int alignment, Index count, Index channels,
                       Window::Pair plane) {
  const cudnnDataType_t type = data_type(dtype);
  const Index extents[] = {count, channels, plane[0], plane[1]};
  const Index strides[] = {channels * plane[0] * plane[1], plane[0] * plane[1], plane[1], 1};
  Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type);
  tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, extents);
  tensor.set(CUDNN_ATTR_TENSOR_STRIDES, strides);
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id);
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment);
  tensor.finalize();
  return tensor;
}

Descriptor make_convolution(const ConvShape& shape) {
  const cudnnDataType_t type = data_type(shape.dtype);
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  Descriptor convolution(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  convolution.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &type);
  convolution.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode);
  convolution.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 2);
  convolution.set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, shape.window.padding);
  convolution.set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, shape.window.padding);
  convolution.set(CUDNN_ATTR_CONVOLUTION_DILATIONS, shape.window.dilation);
  convolution.set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, shape.window.stride);
  convolution.finalize();
  return convolution;
}

/// The graph of one pass, with the parts that it refers to.
struct Graph {
  Descriptor x, weight, y, convolution, operation;
  Descriptor graph{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};

  // cuDNN infers the groups from the channels of x and of the weights.
  Graph(cudnnHandle_t library, const Pass& pass, const ConvShape& s, int alignment)
      : x(make_tensor(tensor_ids[0], s.dtype, alignment, s.batch, s.in_channels, s.window.input)),
        weight(make_tensor(tensor_ids[1], s.dtype, alignment, s.out_channels,
                           s.in_channels / s.groups, s.window.kernel)),
        y(make_tensor(tensor_ids[2], s.dtype, alignment, s.batch, s.out_channels, s.window.output)),
        convolution(make_convolution(s)),
        operation(pass.type) {
    operation.set(pass.x, x);
    operation.set(pass.weight, weight);
    operation.set(pass.y, y);
    operation.set(pass.convolution, convolution);
    const auto set_factors = [&](cudnnBackendAttributeType_t type, auto one, auto zero) {
      operation.set(pass.alpha, type, &one);
      operation.set(pass.beta, type, &zero);
    };
    s.dtype == float32 ? set_factors(CUDNN_TYPE_FLOAT, 1.0F, 0.0F)
                       : set_factors(CUDNN_TYPE_DOUBLE, 1.0, 0.0);
    operation.finalize();
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &library);
    graph.finalize();
  }
};

/// The configurations that cuDNN proposes, best first.
std::vector<Descriptor> proposals(const Graph& graph, cudnnBackendHeurMode_t mode) {
  const Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph.graph);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode);
  if (!heuristics.try_finalize()) return {};
  const auto results = [&](cudnnBackendDescriptor_t* into, Index capacity) {
    return heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, into,
                          capacity);
  };
  std::vector<cudnnBackendDescriptor_t> handles(results(nullptr, 0));
  std::vector<Descriptor> configs;
  configs.reserve(handles.size());
  for (cudnnBackendDescriptor_t& handle : handles) {
    handle = configs.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).handle();
  }
  const Index filled = handles.empty() ? 0 : results(handles.data(), std::ssize(handles));
  while (std::ssize(configs) > filled) configs.pop_back();
  return configs;
}

/// Whether it gives the same bits in every run, at the dtype's full precision.
bool is_faithful(const Descriptor& config, const Pass& pass, DType dtype) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t handle = engine.handle();
  config.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, &handle);
  // cuDNN 9 gives this Winograd engine no note, though its errors are five times the others'.
  constexpr Index winograd_for_weights = 17;
  Index number = 0;
  engine.get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &number);
  if (&pass == &backward_weights && number == winograd_for_weights) return false;

  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  const Index count = engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes,
                                 std::ssize(notes));
  return std::none_of(notes, notes + std::min(count, std::ssize(notes)), [dtype](auto note) {
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: return dtype == float32;  // That is, TF32.
      case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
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

struct Plan {
  Descriptor descriptor{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
  Index workspace_bytes = 0;
};

Plan make_plan(cudnnHandle_t library, const Pass& pass, const ConvShape& shape, int alignment) {
  const Graph graph(library, pass, shape, alignment);
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& config : proposals(graph, mode)) {
      if (!is_faithful(config, pass, shape.dtype)) continue;
      Plan plan;
      plan.descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &library);
      plan.descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
      if (!plan.descriptor.try_finalize()) continue;
      plan.descriptor.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                          &plan.workspace_bytes);
      return plan;
    }
  }
  fail<DeviceError>(
      "conv2d: cuDNN has no reproducible {} algorithm for input {} and weights {}; try a smaller "
      "batch",
      shape.dtype,
      Shape{shape.batch, shape.in_channels, shape.window.input[0], shape.window.input[1]},
      Shape{shape.out_channels, shape.in_channels / shape.groups, shape.window.kernel[0],
            shape.window.kernel[1]});
}

KernelKey key_of(const Pass& pass, const ConvShape& shape, int alignment) {
  KernelKey key = make_key(pass.type, alignment, shape.dtype, shape.batch, shape.in_channels,
                           shape.out_channels, shape.groups);
  for (const int axis : {0, 1}) {
    key.push_back(shape.window.input[axis]);
    TemplateArgument::slide(shape.window, axis).append_to(key);
  }
  return key;
}

}  // namespace

struct Cudnn::State {
  Launcher& gpu;
  std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)> library;
  KeyedCache<Plan> plans;

  void run(const Pass& pass, const ConvShape& shape, const void* x, const void* weight,
           const void* y) {
    const int alignment = common_alignment(pack_bytes, x, weight, y);
    const Plan& plan = cached_plan(gpu, plans, key_of(pass, shape, alignment), [&] {
      return make_plan(library.get(), pass, shape, alignment);
    });
    const Buffer workspace(gpu.context().memory(), plan.workspace_bytes);
    const void* pointers[] = {x, weight, y};
    const void* scratch = workspace.data();
    const Descriptor data(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    data.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, tensor_ids);
    data.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers, 3);
    data.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &scratch);
    data.finalize();
    check(cudnnBackendExecute(library.get(), plan.descriptor.handle(), data.handle()));
  }
};

Cudnn::Cudnn(Launcher& gpu) : state_(new State{gpu, {nullptr, cudnnDestroy}, {}}) {
  cudnnHandle_t library = nullptr;
  check(cudnnCreate(&library));
  state_->library.reset(library);
  check(cudnnSetStream(library, gpu.stream().handle()));
}

Cudnn::~Cudnn() = default;

void Cudnn::conv(const ConvPassCall& call) {
  const ConvShape& shape = call.shape;
  const Pass* passes[] = {&forward, &backward_data, &backward_weights};
  state_->run(*passes[static_cast<int>(call.pass)], shape, call.x, call.weight, call.y);
  if (call.bias == nullptr) return;
  if (call.pass == ConvPass::forward) {
    const Index plane = shape.window.output[0] * shape.window.output[1];
    add_bias(state_->gpu, shape.dtype, {shape.batch, shape.out_channels, plane},
             {call.y, {shape.out_channels * plane, plane, 1}}, call.bias, 1);
  } else {
    conv_bias_gradient(state_->gpu, call);
  }
}

}  // namespace hearth::detail::cuda
