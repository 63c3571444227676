#pragma once

#include "backend/cuda/context.hpp"
#include "backend/gpu_link.hpp"

namespace hearth::detail::cuda {

/// Opens NCCL at run time, since most jobs never need it. Null, with a warning, if there is none.
std::unique_ptr<GpuNetwork> make_nccl_network(Context& context);

}  // namespace hearth::detail::cuda
