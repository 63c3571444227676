#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace hearth::detail::cuda {

/// All the columns of a stack of matrices, of which a thread takes one.
struct StackColumns {
  void* data;
  Index total, rows, columns, leading, stride;
};

struct SwapRowsArguments {
  StackColumns target;
  const int* pivots;
  Index first, end;
};

struct ReflectArguments {
  StackColumns target;
  const void* packed;
  const void* tau;
  Index reflections, leading, stride;
};

}  // namespace hearth::detail::cuda
