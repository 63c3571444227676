#include <algorithm>

#include "backend/cuda/cub_sort.hpp"
#include "backend/cuda/operations.hpp"
#include "base/check.hpp"

namespace hearth::detail::cuda {
namespace {

void ramp(Launcher& gpu, const RampArguments& arguments) {
  gpu.launch(gpu.kernel(kernels::ramp, {}), ceil_div(arguments.count, block_size), &arguments);
}

CubOutcome checked(const CubOutcome& outcome) {
  if (outcome.error != nullptr) fail<DeviceError>("cannot sort on the GPU: {}", outcome.error);
  return outcome;
}

void sort_batch(Launcher& gpu, const SortCall& call) {
  CachingAllocator& memory = gpu.context().memory();
  const Index total = call.lines * call.length;
  const std::size_t key_bytes = total * itemsize(call.dtype);
  const std::size_t order_bytes = call.order != nullptr ? total * sizeof(Index) : 0;
  const Buffer spare_keys(memory, key_bytes);
  const Buffer spare_order(memory, order_bytes);
  const Buffer starts(memory, (call.lines + 1) * sizeof(Index));
  if (call.order != nullptr && call.positions == 0) ramp(gpu, {call.order, total, call.length, 1});
  if (call.lines > 1)
    ramp(gpu, {starts.data<Index>(), call.lines + 1, call.lines + 1, call.length});

  const CubSort sort{.keys = {call.keys, spare_keys.data()},
                     .order = {call.order, spare_order.data<Index>()},
                     .key_bytes = itemsize(call.dtype),
                     .lines = call.lines,
                     .length = call.length,
                     .starts = starts.data<Index>(),
                     .stream = gpu.stream().handle(),
                     .is_captured = gpu.recorder().is_recording()};
  const std::size_t work_bytes =
      std::max<std::size_t>(checked(cub_sort(sort, nullptr, 0)).work_bytes, 1);
  const Buffer work(memory, work_bytes);
  if (!checked(cub_sort(sort, work.data(), work_bytes)).in_spares) return;
  gpu.stream().copy(call.keys, spare_keys.data(), key_bytes);
  if (call.order != nullptr) gpu.stream().copy(call.order, spare_order.data(), order_bytes);
}

}  // namespace

void sort(Launcher& gpu, const SortCall& call) {
  constexpr Index keys_per_batch = Index{1} << 28;
  // Sorted together, a line gets one block of threads, so a few long ones do better in turn.
  constexpr Index keys_per_launch = 8192;
  const Index together = std::clamp<Index>(keys_per_batch / call.length, 1, call.lines);
  const Index batch = call.length >= together * keys_per_launch ? 1 : together;
  for (Index line = 0; line < call.lines; line += batch) {
    const Index first = line * call.length;
    sort_batch(gpu, {static_cast<char*>(call.keys) + first * itemsize(call.dtype), call.dtype,
                     std::min(batch, call.lines - line), call.length,
                     call.order != nullptr ? call.order + first : nullptr, call.positions});
  }
}

}  // namespace hearth::detail::cuda
