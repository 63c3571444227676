#include "backend/cpu/cpu_backend.hpp"
#include "backend/fourier_kernels.hpp"

namespace hearth::detail::host {

FourierKernels& fourier_kernels() {
  static FourierKernels instance;
  return instance;
}

}  // namespace hearth::detail::host
