#pragma once

// The driver is opened at run time, so that this library loads without one and can say so.

#include <cuda.h>

namespace hearth::detail::cuda {

// cuda.h renames some of these to their current versions, here as at every call.
#define HEARTH_DRIVER_FUNCTIONS(X)               \
  X(cuCtxGetCurrent)                             \
  X(cuCtxPopCurrent)                             \
  X(cuCtxPushCurrent)                            \
  X(cuCtxSetCurrent)                             \
  X(cuCtxSynchronize)                            \
  X(cuDeviceGet)                                 \
  X(cuDeviceGetAttribute)                        \
  X(cuDeviceGetCount)                            \
  X(cuDeviceGetPCIBusId)                         \
  X(cuDevicePrimaryCtxRetain)                    \
  X(cuDeviceTotalMem)                            \
  X(cuDriverGetVersion)                          \
  X(cuEventCreate)                               \
  X(cuEventDestroy)                              \
  X(cuEventQuery)                                \
  X(cuEventRecord)                               \
  X(cuEventSynchronize)                          \
  X(cuGetErrorName)                              \
  X(cuGetErrorString)                            \
  X(cuEventElapsedTime)                          \
  X(cuGraphDestroy)                              \
  X(cuGraphExecDestroy)                          \
  X(cuGraphGetNodes)                             \
  X(cuGraphInstantiateWithFlags)                 \
  X(cuGraphLaunch)                               \
  X(cuInit)                                      \
  X(cuLaunchKernelEx)                            \
  X(cuMemAlloc)                                  \
  X(cuMemFree)                                   \
  X(cuMemFreeHost)                               \
  X(cuMemHostAlloc)                              \
  X(cuMemcpyAsync)                               \
  X(cuMemsetD8Async)                             \
  X(cuModuleGetFunction)                         \
  X(cuModuleLoadData)                            \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
  X(cuPointerGetAttributes)                      \
  X(cuStreamBeginCapture)                        \
  X(cuStreamCreateWithPriority)                  \
  X(cuStreamDestroy)                             \
  X(cuStreamEndCapture)                          \
  X(cuStreamSynchronize)                         \
  X(cuStreamWaitEvent)

struct Driver {
  // NOLINTNEXTLINE(bugprone-macro-parentheses)
#define HEARTH_DRIVER_MEMBER(name) decltype(&::name) name;
  HEARTH_DRIVER_FUNCTIONS(HEARTH_DRIVER_MEMBER)
#undef HEARTH_DRIVER_MEMBER
};

/// The initialised driver. Throws a DeviceError that says why there is none.
const Driver& driver();

[[noreturn]] void fail_driver(CUresult result, const char* action);

/// `action` completes "cannot ...".
inline void check(CUresult result, const char* action) {
  if (result != CUDA_SUCCESS) fail_driver(result, action);
}

/// For destructors, which can only warn.
void check_release(CUresult result, const char* action) noexcept;

inline CUdeviceptr device_address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

/// Makes a GPU this thread's current one, and puts back any other that the thread had chosen.
class CurrentContext {
 public:
  explicit CurrentContext(CUcontext context);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();

 private:
  CUcontext displaced_ = nullptr;
};

}  // namespace hearth::detail::cuda
