#include "backend/cuda/kernel_sets.hpp"
#include "backend/distance_kernels.hpp"

namespace hearth::detail::cuda {

std::shared_ptr<DistanceKernels> make_distance_kernels(SharedLauncher /*launcher*/) {
  return std::make_shared<DistanceKernels>();
}

}  // namespace hearth::detail::cuda
