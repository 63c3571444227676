#pragma once

#include "backend/cuda/compiler/kernel_source.hpp"

namespace hearth::detail::cuda::kernels {

inline constexpr KernelTemplate reflect{"linalg", "Reflect"};
inline constexpr KernelTemplate swap_rows{"linalg", "SwapRows"};

}  // namespace hearth::detail::cuda::kernels
