// The operations whose grid takes few lines to choose.

#include "backend/cuda/operations.hpp"

#include <algorithm>

namespace hearth::detail::cuda {
namespace {

/// Runs a thread for each pack of the `written` plane.
void pool(Launcher& gpu, const KernelTemplate& which, const PoolCall& call, Window::Pair written) {
  const Window& window = call.window;
  const int size = itemsize(call.dtype);
  const int width = common_alignment(pack_bytes, call.image, call.pooled, call.inner * size) / size;
  const Index inner = call.inner / width;
  const auto elements = [&](Window::Pair plane) {
    return call.outer * plane[0] * plane[1] * inner;
  };
  const DType index = index_dtype(std::max(elements(window.input), elements(window.output)));
  const PoolArguments arguments{.image = call.image,
                                .pooled = call.pooled,
                                .positions = call.positions,
                                .total = elements(written),
                                .inner = make_divisor(inner),
                                .image_height = make_divisor(window.input[0]),
                                .image_width = make_divisor(window.input[1]),
                                .pooled_height = make_divisor(window.output[0]),
                                .pooled_width = make_divisor(window.output[1])};
  gpu.launch(gpu.kernel(which, {call.dtype, width, index, TemplateArgument::slide(window, 0),
                                TemplateArgument::slide(window, 1)}),
             ceil_div(arguments.total, block_size), &arguments);
}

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

void max_pool(Launcher& gpu, const PoolCall& call) {
  pool(gpu, kernels::max_pool, call, call.window.output);
}

void max_pool_backward(Launcher& gpu, const PoolCall& call) {
  pool(gpu, kernels::max_pool_backward, call, call.window.input);
}

void cross_entropy(Launcher& gpu, const CrossEntropyCall& call) {
  constexpr Index classes_per_thread = 4;
  constexpr Index rows_counted_by_each_block = 4096;
  const Kernel& kernel = gpu.kernel(kernels::cross_entropy, {call.dtype});
  const int lanes = lanes_for(ceil_div(call.classes, classes_per_thread), block_size);
  const Index blocks =
      std::clamp<Index>(ceil_div(call.rows, block_size / lanes), 1, kernel.resident_blocks);
  const bool mean = call.reduction == LossReduction::mean;
  const bool count_first = mean && call.rows > rows_counted_by_each_block;

  CachingAllocator& memory = gpu.context().memory();
  const Buffer counts(memory, count_first ? block_size * sizeof(Index) : 0);
  const Buffer partials(memory, blocks > 1 ? blocks * sizeof(double) : 0);
  const CrossEntropyArguments arguments{.logits = call.logits,
                                        .labels = call.labels,
                                        .loss = call.loss,
                                        .dlogits = call.dlogits,
                                        .rows = call.rows,
                                        .classes = call.classes,
                                        .ignore_index = call.ignore_index,
                                        .per_row = call.reduction == LossReduction::none,
                                        .mean = mean,
                                        .lanes = lanes,
                                        .counts = counts.data<Index>(),
                                        .fault = gpu.label_fault(),
                                        .splits = gpu.splits(blocks, partials)};
  if (count_first) gpu.launch(gpu.kernel(kernels::count_labels, {}), block_size, &arguments);
  gpu.launch(kernel, blocks, &arguments);
}

}  // namespace hearth::detail::cuda
