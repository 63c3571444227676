#include "backend/cpu/cpu_backend.hpp"
#include "backend/linalg_kernels.hpp"

namespace hearth::detail::host {

LinalgKernels& linalg_kernels() {
  static LinalgKernels instance;
  return instance;
}

}  // namespace hearth::detail::host
