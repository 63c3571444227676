// Masks, index arrays, searches and tallies.

#include <algorithm>

#include "backend/cuda/operations.hpp"

namespace hearth::detail::cuda {
namespace {

Index blocks_for_runs(Index mask_size) {
  return ceil_div(ceil_div(mask_size, mask_run), block_size / warp_size);
}

}  // namespace

void count(Launcher& gpu, const CountCall& call) {
  const CompactArguments arguments{call.mask, call.size, mask_run, nullptr, nullptr, call.counts};
  gpu.launch(gpu.kernel(kernels::count_true, {}), blocks_for_runs(call.size), &arguments);
}

void compact(Launcher& gpu, const CompactCall& call) {
  const CompactArguments arguments{call.mask,    call.size,   mask_run,
                                   call.offsets, call.source, call.out};
  gpu.launch(gpu.kernel(kernels::compact, {call.dtype, call.source == nullptr}),
             blocks_for_runs(call.size), &arguments);
}

void take(Launcher& gpu, const TakeCall& call) {
  const int unit = common_alignment(pack_bytes, call.source, call.out, call.entry_bytes);
  const Index entry = call.entry_bytes / unit;
  const TakeArguments arguments{.source = call.source,
                                .indices = call.indices,
                                .out = call.out,
                                .total = call.outer * call.count * entry,
                                .length = call.length,
                                .count = make_divisor(call.count),
                                .entry = make_divisor(entry)};
  gpu.launch(gpu.kernel(kernels::take, {unit, index_dtype(arguments.total)}),
             ceil_div(arguments.total, block_size), &arguments);
}

void put(Launcher& gpu, const PutCall& call) {
  const int unit = common_alignment(pack_bytes, call.target, call.values, call.entry_bytes);
  const Index entry = call.entry_bytes / unit;
  const Buffer winners(gpu.context().memory(), call.distinct ? 0 : call.length * sizeof(long long));
  const PutArguments arguments{.target = call.target,
                               .indices = call.indices,
                               .values = call.values,
                               .winners = call.distinct ? nullptr : winners.data<long long>(),
                               .total = call.outer * call.count * entry,
                               .length = call.length,
                               .count = make_divisor(call.count),
                               .entry = make_divisor(entry)};
  if (!call.distinct) {
    for (const bool clears : {true, false}) {
      gpu.launch(gpu.kernel(kernels::claim, {clears}), ceil_div(call.count, block_size),
                 &arguments);
    }
  }
  gpu.launch(gpu.kernel(kernels::put, {unit, index_dtype(arguments.total)}),
             ceil_div(arguments.total, block_size), &arguments);
}

void search(Launcher& gpu, const SearchCall& call) {
  const SearchArguments arguments{call.keys, call.queries, call.out, call.length, call.count};
  gpu.launch(gpu.kernel(kernels::search, {call.dtype, call.or_equal}),
             ceil_div(call.count, block_size), &arguments);
}

void tally(Launcher& gpu, const TallyCall& call) {
  constexpr Index indices_per_thread = 16;
  const TallyArguments arguments{call.indices, call.weights, call.totals, call.count, call.bins};
  const Kernel& kernel = gpu.kernel(kernels::tally, {call.weights != nullptr});
  gpu.launch(
      kernel,
      std::min(ceil_div(call.count, block_size * indices_per_thread), kernel.resident_blocks),
      &arguments);
}

}  // namespace hearth::detail::cuda
