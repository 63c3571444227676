#include "backend/cuda/context.hpp"

#include <array>

#include "base/check.hpp"
#include "base/settings.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::cuda {
namespace {

constexpr std::size_t staging_cache_limit = std::size_t{1} << 30;

CUdevice open_device(int index) {
  CUdevice device = 0;
  check(driver().cuDeviceGet(&device, index), "open the GPU");
  return device;
}

CUcontext primary_context(CUdevice device) {
  CUcontext context = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&context, device), "start using the GPU");
  return context;
}

}  // namespace

int device_count() {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count the GPUs");
  if (count == 0) fail<DeviceError>("the NVIDIA driver finds no GPU");
  return count;
}

Context::Context(int index)
    : device_(open_device(index)),
      handle_(primary_context(device_)),
      architecture_(10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
      multiprocessors_(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
      memory_(device_source(index)),
      staging_memory_(staging_source()),
      clock_(*this, index) {}

int Context::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, device_), "read the GPU's properties");
  return value;
}

std::string Context::bus_address() const {
  std::array<char, 32> text{};
  check(driver().cuDeviceGetPCIBusId(text.data(), text.size(), device_),
        "read the GPU's properties");
  return text.data();
}

/// Queued kernels may still use a block that its owner has let go of, so this waits for them.
void Context::release(const std::function<CUresult()>& free) noexcept {
  const std::lock_guard lock(free_mutex_);
  if (puts_off_frees_) return frees_.push_back(free);
  const Driver& api = driver();
  CUcontext previous = nullptr;
  CUresult result = api.cuCtxPushCurrent(handle_);
  if (result == CUDA_SUCCESS) {
    result = api.cuCtxSynchronize();
    if (result == CUDA_SUCCESS) result = free();
    check_release(api.cuCtxPopCurrent(&previous), "restore the GPU");
  }
  check_release(result, "free memory");
}

void Context::put_off_frees(bool put_off) {
  std::vector<std::function<CUresult()>> due;
  {
    const std::lock_guard lock(free_mutex_);
    puts_off_frees_ = put_off;
    due.swap(frees_);
  }
  for (const auto& free : due) release(free);
}

MemorySource Context::device_source(int index) {
  const auto acquire = [this](std::size_t bytes) -> void* {
    const auto current = select();
    CUdeviceptr address = 0;
    const CUresult result = driver().cuMemAlloc(&address, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(result, "allocate memory");
    return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  };
  const auto free = [this](void* data, std::size_t /*bytes*/) {
    release([data] { return driver().cuMemFree(device_address(data)); });
  };
  std::size_t total = 0;
  check(driver().cuDeviceTotalMem(&total, device_), "read the GPU's properties");
  // Freeing waits for the GPU, so a rank alone keeps all that a training step has needed. Ranks
  // that share a GPU cannot empty each other's caches, and keep half of it between them.
  const auto sharers = static_cast<std::size_t>(ceil_div(node_placement().size, device_count()));
  return {fmt::format("gpu:{}", index), acquire, free, sharers > 1 ? total / 2 / sharers : total};
}

MemorySource Context::staging_source() {
  const auto acquire = [this](std::size_t bytes) -> void* {
    const auto current = select();
    void* data = nullptr;
    const CUresult result =
        driver().cuMemHostAlloc(&data, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(result, "allocate pinned memory");
    const std::lock_guard lock(mutex_);
    staging_blocks_[device_address(data)] = bytes;
    return data;
  };
  const auto free = [this](void* data, std::size_t /*bytes*/) {
    {
      const std::lock_guard lock(mutex_);
      staging_blocks_.erase(device_address(data));
    }
    release([data] { return driver().cuMemFreeHost(data); });
  };
  return {"pinned host memory", acquire, free, staging_cache_limit};
}

bool Context::is_device(const void* pointer) const {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;  // Stays 0 for memory that the driver does not know.
  void* answer = &type;
  check(driver().cuPointerGetAttributes(1, &attribute, &answer, device_address(pointer)),
        "locate memory");
  return type == CU_MEMORYTYPE_DEVICE;
}

bool Context::is_device_or_staging(const void* pointer) const {
  if (is_device(pointer)) return true;
  const CUdeviceptr address = device_address(pointer);
  const std::lock_guard lock(mutex_);
  const auto above = staging_blocks_.upper_bound(address);
  if (above == staging_blocks_.begin()) return false;
  const auto& [start, bytes] = *std::prev(above);
  return address < start + bytes;
}

}  // namespace hearth::detail::cuda
