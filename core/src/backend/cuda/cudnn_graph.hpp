#pragma once

// cuDNN's graph interface: operations are described, cuDNN proposes plans, and one is run.

#include <cudnn.h>

#include <optional>
#include <vector>

#include "backend/cuda/launcher.hpp"

namespace hearth::detail::cuda::dnn {

void check(cudnnStatus_t status);
cudnnDataType_t data_type(DType dtype);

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
    set_part(name, part.handle());
  }
  void set_part(cudnnBackendAttributeName_t name, cudnnBackendDescriptor_t part) const {
    set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &part);
  }
  void set_type(cudnnBackendAttributeName_t name, cudnnDataType_t type) const {
    set(name, CUDNN_TYPE_DATA_TYPE, &type);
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

/// A tensor with an `alignment` of 0 exists only inside a kernel.
struct TensorSpec {
  Index id;
  cudnnDataType_t type;
  Shape shape, strides;
  int alignment = pack_bytes;
  bool by_value = false;  ///< A number in host memory.
};

/// Operations, with all that they refer to.
struct Graph {
  std::vector<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> operations;

  /// Finalizes `part` and keeps it.
  cudnnBackendDescriptor_t keep(Descriptor part);
  cudnnBackendDescriptor_t tensor(const TensorSpec& spec);
  void add(Descriptor operation) { operations.push_back(keep(std::move(operation))); }
};

/// What is known of the engine behind a proposal.
struct Engine {
  Index number;
  std::vector<cudnnBackendNumericalNote_t> notes;
  bool compiles;  ///< At run time, which takes about a second a plan.

  bool has(cudnnBackendNumericalNote_t note) const;
};

struct Plan {
  Descriptor descriptor{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
  Index workspace_bytes = 0;
};

/// The memory of the tensors numbered 1, 2 and so on; null for a number that is not in use.
using Pointers = std::span<const void* const>;

class Library {
 public:
  explicit Library(Launcher& gpu);

  Launcher& gpu() const { return gpu_; }
  using Filter = FunctionRef<bool(const Engine&)>;

  /// The first plan that cuDNN proposes among those that `accepts` lets through, if there is one.
  std::optional<Plan> first_plan(const Graph& graph, Filter accepts);
  /// The same for the fastest, which is found by running the first few on `pointers`. The choice
  /// is kept on disk under `key`.
  std::optional<Plan> fastest_plan(const Graph& graph, Filter accepts, const KernelKey& key,
                                   Pointers pointers);
  void run(const Plan& plan, Pointers pointers);

 private:
  /// Offers the plans with their numbers to `take`, best first, until that returns true. Numbers
  /// that `wanted` refuses are passed over.
  void each_plan(const Graph& graph, Filter accepts, FunctionRef<bool(int)> wanted,
                 FunctionRef<bool(int, Plan&)> take);
  float milliseconds(const Plan& plan, Pointers pointers);

  Launcher& gpu_;
  std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)> handle_;
  CUstream stream_ = nullptr;
};

}  // namespace hearth::detail::cuda::dnn
