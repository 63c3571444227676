#include "backend/cuda/kernel_sets.hpp"
#include "backend/fourier_kernels.hpp"

namespace hearth::detail::cuda {

std::shared_ptr<FourierKernels> make_fourier_kernels(SharedLauncher /*launcher*/) {
  return std::make_shared<FourierKernels>();
}

}  // namespace hearth::detail::cuda
