#pragma once

// Working through a shard in blocks of rows bounds the temporaries, and keeps them in the cache.

#include <algorithm>
#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// How many rows of `width` elements make a block. A GPU needs large ones to hide its launches.
inline Index rows_in_block(Device device, Index width) {
  const Index elements = device.is_cpu() ? Index{1 << 16} * get_num_threads() : 1 << 23;
  return std::max<Index>(elements / std::max<Index>(width, 1), 1);
}

/// Calls `visit` with a Slice for each run of `step` among `count` rows.
template <class Visit>
void for_each_row_block(Index count, Index step, const Visit& visit) {
  for (Index first = 0; first < count; first += step) {
    visit(Slice{first, std::min(first + step, count)});
  }
}

}  // namespace hearth::detail
