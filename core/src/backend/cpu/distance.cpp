#include "backend/cpu/cpu_backend.hpp"
#include "backend/distance_kernels.hpp"

namespace hearth::detail::host {

DistanceKernels& distance_kernels() {
  static DistanceKernels instance;
  return instance;
}

}  // namespace hearth::detail::host
