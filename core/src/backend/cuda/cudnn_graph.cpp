#include "backend/cuda/cudnn_graph.hpp"

#include <algorithm>
#include <numeric>

#include "base/check.hpp"

namespace hearth::detail::cuda::dnn {
namespace {

/// The configurations that cuDNN proposes, best first.
std::vector<Descriptor> proposals(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  const Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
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

template <class Note, int Count>
std::vector<Note> notes_of(const Descriptor& engine, cudnnBackendAttributeName_t name,
                           cudnnBackendAttributeType_t type) {
  // A newer library than the header may know more of them.
  std::vector<Note> notes(2 * Count);
  notes.resize(
      std::min(engine.get(name, type, notes.data(), std::ssize(notes)), std::ssize(notes)));
  return notes;
}

Engine engine_of(const Descriptor& config) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t handle = engine.handle();
  config.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, &handle);
  Index number = 0;
  engine.get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &number);
  const auto habits = notes_of<cudnnBackendBehaviorNote_t, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT>(
      engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE);
  return {number,
          notes_of<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT>(
              engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE),
          std::ranges::count(habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0};
}

}  // namespace

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char detail[512] = "";
  cudnnGetLastErrorString(detail, sizeof detail);
  fail<DeviceError>("gpu: cuDNN failed: {} {}", cudnnGetErrorString(status), &detail[0]);
}

cudnnDataType_t data_type(DType dtype) {
  if (dtype == float16) return CUDNN_DATA_HALF;
  if (dtype == bfloat16) return CUDNN_DATA_BFLOAT16;
  return dtype == float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

cudnnBackendDescriptor_t Graph::keep(Descriptor part) {
  part.finalize();
  return parts.emplace_back(std::move(part)).handle();
}

cudnnBackendDescriptor_t Graph::tensor(const TensorSpec& spec) {
  const bool is_virtual = spec.alignment == 0;
  Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set_type(CUDNN_ATTR_TENSOR_DATA_TYPE, spec.type);
  tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, std::span(spec.shape.begin(), spec.shape.end()));
  tensor.set(CUDNN_ATTR_TENSOR_STRIDES, std::span(spec.strides.begin(), spec.strides.end()));
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, spec.id);
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, is_virtual ? pack_bytes : spec.alignment);
  tensor.set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, &is_virtual);
  tensor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &spec.by_value);
  return keep(std::move(tensor));
}

bool Engine::has(cudnnBackendNumericalNote_t note) const {
  return std::ranges::count(notes, note) > 0;
}

Library::Library(Launcher& gpu) : gpu_(gpu), handle_(nullptr, cudnnDestroy) {
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle));
  handle_.reset(handle);
}

void Library::each_plan(const Graph& graph, Filter accepts, FunctionRef<bool(int)> wanted,
                        FunctionRef<bool(int, Plan&)> take) {
  cudnnHandle_t library = handle_.get();
  const Descriptor whole(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  whole.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, graph.operations.data(),
            std::ssize(graph.operations));
  whole.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &library);
  if (!whole.try_finalize()) return;
  int next = 0;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& config : proposals(whole, mode)) {
      const int number = next++;
      if (!wanted(number) || !accepts(engine_of(config))) continue;
      Plan plan;
      plan.descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &library);
      plan.descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
      if (!plan.descriptor.try_finalize()) continue;
      plan.descriptor.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                          &plan.workspace_bytes);
      if (take(number, plan)) return;
    }
  }
}

std::optional<Plan> Library::first_plan(const Graph& graph, Filter accepts) {
  std::optional<Plan> first;
  each_plan(
      graph, accepts, [](int /*number*/) { return true; },
      [&](int /*number*/, Plan& plan) {
        first = std::move(plan);
        return true;
      });
  return first;
}

void Library::run(const Plan& plan, Pointers pointers) {
  if (stream_ != gpu_.stream().handle()) {
    check(cudnnSetStream(handle_.get(), gpu_.stream().handle()));
    stream_ = gpu_.stream().handle();
  }
  SmallVector<Index, 16> ids;
  SmallVector<const void*, 16> used;
  for (Index i = 0; i < std::ssize(pointers); ++i) {
    if (pointers[i] == nullptr) continue;
    ids.push_back(i + 1);
    used.push_back(pointers[i]);
  }
  const Buffer workspace(gpu_.context().memory(), plan.workspace_bytes);
  const void* scratch = workspace.data();
  const Descriptor data(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  data.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, std::span<const Index>(ids.begin(), ids.end()));
  data.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, used.data(), used.size());
  data.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &scratch);
  data.finalize();
  check(cudnnBackendExecute(handle_.get(), plan.descriptor.handle(), data.handle()));
}

}  // namespace hearth::detail::cuda::dnn
