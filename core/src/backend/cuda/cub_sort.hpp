#pragma once

// CUB's sorts, which nvcc compiles ahead of time. It reads no other header of ours.

#include <cuda.h>

#include <cstddef>
#include <cstdint>

namespace hearth::detail::cuda {

/// Each array has a spare of the same size, and the sort ends in either.
struct CubSort {
  void* keys[2];
  std::int64_t* order[2];  ///< Null to sort the keys alone.
  int key_bytes;
  std::int64_t lines, length;  ///< Several lines hold fewer than 2^31 keys together.
  const std::int64_t* starts;  ///< With several lines: where each starts, and the last ends.
  CUstream stream;
  bool is_captured;
};

struct CubOutcome {
  const char* error;  ///< Null if all went well.
  std::size_t work_bytes;
  bool in_spares;
};

/// With null `work`, only finds `work_bytes`.
CubOutcome cub_sort(const CubSort& sort, void* work, std::size_t work_bytes);

}  // namespace hearth::detail::cuda
