#include "backend/gpus.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "backend/cpu/cpu_backend.hpp"
#include "base/check.hpp"

namespace hearth::detail {
namespace {

constexpr const char* library_name = "libhearth_cuda.so";

/// The copy beside this library, which was built with it, comes before one on the search path.
std::string library_path() {
  Dl_info self{};
  if (dladdr(library_name, &self) == 0 || self.dli_fname == nullptr) return library_name;
  const std::string own = self.dli_fname;
  const std::string beside = own.substr(0, own.rfind('/') + 1) + library_name;
  return access(beside.c_str(), F_OK) == 0 ? beside : library_name;
}

GpuPlugin* load_plugin() {
  const std::string path = library_path();
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "hearth_gpu_plugin") : nullptr;
  if (entry == nullptr) {
    fail<DeviceError>("{} ({})",
                      path == library_name ? "Hearth was built without CUDA"
                                           : "the CUDA back end cannot be loaded",
                      dlerror());
  }
  return reinterpret_cast<GpuPlugin* (*)()>(entry)();
}

}  // namespace

struct Gpus::Slot {
  std::mutex making;
  std::atomic<Backend*> backend = nullptr;
};

Gpus::Gpus() {
  try {
    plugin_ = load_plugin();
    count_ = plugin_->device_count();
    slots_ = std::make_unique<Slot[]>(count_);
  } catch (const DeviceError& error) {
    absence_ = error.what();
  }
}

Gpus& Gpus::get() {
  static auto* gpus = new Gpus();
  return *gpus;
}

Backend& Gpus::backend(int index) {
  Slot& slot = slots_[index];
  if (Backend* made = slot.backend.load(std::memory_order_acquire)) return *made;
  const std::lock_guard lock(slot.making);
  if (slot.backend == nullptr) slot.backend = plugin_->make_backend(index).release();
  return *slot.backend;
}

Backend& backend_for(Device device) {
  return device.is_cpu() ? host::backend() : Gpus::get().backend(sanitize_device(device).index);
}

}  // namespace hearth::detail
