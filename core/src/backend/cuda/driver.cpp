#include "backend/cuda/driver.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "base/check.hpp"

namespace hearth::detail::cuda {
namespace {

std::string describe(const Driver& api, CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      api.cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return fmt::format("CUDA error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", text, name);
}

void* find_symbol(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) {
    fail<DeviceError>("the NVIDIA driver is too old, it lacks {}; update it", name);
  }
  return symbol;
}

Driver load_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) fail<DeviceError>("no NVIDIA driver is installed ({})", dlerror());
  Driver api{};
#define HEARTH_QUOTED(name) #name
#define HEARTH_LOAD(name) \
  api.name = reinterpret_cast<decltype(api.name)>(find_symbol(library, HEARTH_QUOTED(name)));
  HEARTH_DRIVER_FUNCTIONS(HEARTH_LOAD)
#undef HEARTH_LOAD
#undef HEARTH_QUOTED

  int version = 0;
  CUresult result = api.cuInit(0);
  if (result == CUDA_SUCCESS) result = api.cuDriverGetVersion(&version);
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (result == CUDA_ERROR_NO_DEVICE && visible != nullptr) {
    fail<DeviceError>("the NVIDIA driver finds no GPU with CUDA_VISIBLE_DEVICES=\"{}\"", visible);
  }
  if (result != CUDA_SUCCESS) {
    fail<DeviceError>("the NVIDIA driver does not start: {}", describe(api, result));
  }
  if (version / 1000 < CUDA_VERSION / 1000) {
    fail<DeviceError>(
        "the NVIDIA driver is for CUDA {}, and Hearth was built with CUDA {}; update the driver, "
        "or build with its toolkit",
        version / 1000, CUDA_VERSION / 1000);
  }
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver api = load_driver();
  return api;
}

void fail_driver(CUresult result, const char* action) {
  fail<DeviceError>("gpu: cannot {}: {}", action, describe(driver(), result));
}

void check_release(CUresult result, const char* action) noexcept {
  // Objects that outlive `main` may find the driver gone, and their resources with it.
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED) return;
  warn(fmt::format("gpu: cannot {}: {}", action, describe(driver(), result)));
}

CurrentContext::CurrentContext(CUcontext context) {
  CUcontext current = nullptr;
  check(driver().cuCtxGetCurrent(&current), "find the current GPU");
  if (current == context) return;
  check(driver().cuCtxSetCurrent(context), "select the GPU");
  displaced_ = current;
}

CurrentContext::~CurrentContext() {
  if (displaced_ != nullptr) check_release(driver().cuCtxSetCurrent(displaced_), "restore the GPU");
}

}  // namespace hearth::detail::cuda
