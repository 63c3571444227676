#include "backend/cuda/kernel_sets.hpp"
#include "backend/linalg_kernels.hpp"

namespace hearth::detail::cuda {

std::shared_ptr<LinalgKernels> make_linalg_kernels(SharedLauncher /*launcher*/) {
  return std::make_shared<LinalgKernels>();
}

}  // namespace hearth::detail::cuda
