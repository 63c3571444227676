#pragma once

#include "backend/linalg_kernels.hpp"

namespace hearth::detail::host {

/// `LinalgKernels::gram`, for float32 and float64.
void gram(const Matrices& a, void* out);

}  // namespace hearth::detail::host
