#include <algorithm>

#include "backend/cuda/operations.hpp"

namespace hearth::detail::cuda {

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
