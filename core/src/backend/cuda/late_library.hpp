#pragma once

#include <dlfcn.h>

#include "base/check.hpp"

namespace hearth::detail::cuda {

/// A library of the CUDA Toolkit that few programs need. Linking it would slow every start.
class LateLibrary {
 public:
  LateLibrary(const char* name, int major_version)
      : file_(fmt::format("lib{}.so.{}", name, major_version)),
        handle_(dlopen(file_.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) {
      fail<DeviceError>("gpu: {} does not load ({}); it is part of the CUDA Toolkit", file_,
                        dlerror());
    }
  }

  void* find(const char* function) const {
    void* symbol = dlsym(handle_, function);
    if (symbol == nullptr) fail<DeviceError>("gpu: {} is too old, it lacks {}", file_, function);
    return symbol;
  }

 private:
  std::string file_;
  void* handle_;
};

#define HEARTH_QUOTED_NAME(name) #name
/// The function of that name in a LateLibrary, with the type that its header gives it.
#define HEARTH_LATE_FUNCTION(library, name) \
  reinterpret_cast<decltype(&::name)>((library).find(HEARTH_QUOTED_NAME(name)))

}  // namespace hearth::detail::cuda
