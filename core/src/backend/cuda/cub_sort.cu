#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "cub_sort.hpp"

namespace hearth::detail::cuda {
namespace {

template <class Key>
CubOutcome sort_keys(const CubSort& sort, void* work, std::size_t bytes) {
  constexpr int bits = 8 * sizeof(Key);
  cub::DoubleBuffer<Key> keys(static_cast<Key*>(sort.keys[0]), static_cast<Key*>(sort.keys[1]));
  cub::DoubleBuffer<std::int64_t> order(sort.order[0], sort.order[1]);
  const bool pairs = sort.order[0] != nullptr;
  const auto lines = static_cast<int>(sort.lines);
  const auto total = static_cast<int>(sort.lines * sort.length);
  cudaError_t status;
  if (sort.lines == 1) {
    using Sort = cub::DeviceRadixSort;
    status = pairs ? Sort::SortPairs(work, bytes, keys, order, sort.length, 0, bits, sort.stream)
                   : Sort::SortKeys(work, bytes, keys, sort.length, 0, bits, sort.stream);
  } else if (sort.is_captured) {
    // The faster sort below waits for the host when there are many lines.
    using Sort = cub::DeviceSegmentedRadixSort;
    status = pairs ? Sort::SortPairs(work, bytes, keys, order, total, lines, sort.starts,
                                     sort.starts + 1, 0, bits, sort.stream)
                   : Sort::SortKeys(work, bytes, keys, total, lines, sort.starts, sort.starts + 1,
                                    0, bits, sort.stream);
  } else {
    using Sort = cub::DeviceSegmentedSort;
    status = pairs ? Sort::StableSortPairs(work, bytes, keys, order, total, lines, sort.starts,
                                           sort.starts + 1, sort.stream)
                   : Sort::StableSortKeys(work, bytes, keys, total, lines, sort.starts,
                                          sort.starts + 1, sort.stream);
  }
  return {status == cudaSuccess ? nullptr : cudaGetErrorString(status), bytes, keys.selector != 0};
}

}  // namespace

CubOutcome cub_sort(const CubSort& sort, void* work, std::size_t work_bytes) {
  switch (sort.key_bytes) {
    case 2: return sort_keys<std::uint16_t>(sort, work, work_bytes);
    case 4: return sort_keys<std::uint32_t>(sort, work, work_bytes);
    default: return sort_keys<std::uint64_t>(sort, work, work_bytes);
  }
}

}  // namespace hearth::detail::cuda
