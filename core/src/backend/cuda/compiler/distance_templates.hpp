#pragma once

#include "backend/cuda/compiler/kernel_source.hpp"

namespace hearth::detail::cuda::kernels {

inline constexpr KernelTemplate cluster_totals{"nearest", "ClusterTotals"};
inline constexpr KernelTemplate nearest{"nearest", "Nearest"};
inline constexpr KernelTemplate pairwise{"distance", "Pairwise"};
inline constexpr KernelTemplate shortlist{"shortlist", "Shortlist"};

}  // namespace hearth::detail::cuda::kernels
