#include <algorithm>

#include "backend/cuda/compiler/distance_templates.hpp"
#include "backend/cuda/kernel_sets.hpp"
#include "backend/cuda/kernels/distance_arguments.hpp"
#include "backend/distance_kernels.hpp"

namespace hearth::detail::cuda {
namespace {

RowPairArguments arguments_of(const RowPairs& pairs) {
  return {pairs.x, pairs.y, pairs.rows, pairs.columns, pairs.features};
}

int threads_across(const RowPairs& pairs) {
  return lanes_for(ceil_div(pairs.columns, columns_per_thread), 16);
}

const Kernel& nearest_kernel(Launcher& gpu, const RowPairs& pairs, bool adds) {
  return gpu.kernel(kernels::nearest, {pairs.dtype, pairs.norm == Norm::manhattan,
                                       threads_across(pairs), pairs.features > feature_run, adds});
}

Index sum_jobs(const RowPairs& pairs) {
  return pairs.columns * ceil_div(pairs.features, features_per_warp);
}

/// How the rows are shared out to be summed.
struct SumPlan {
  bool is_fused;  ///< Whether the kernel that finds the labels sums too.
  Index part_rows;
};

SumPlan plan_sums(Launcher& gpu, const RowPairs& pairs) {
  const Index height = rows_per_tile(threads_across(pairs));
  // Each tile adds to the totals of its block, which pays only if they are much smaller than it.
  if (pairs.columns * 8 <= height) {
    const Index blocks = nearest_kernel(gpu, pairs, true).resident_blocks;
    return {true, round_up(ceil_div(pairs.rows, blocks), height)};
  }
  const Index warps =
      gpu.kernel(kernels::cluster_totals, {pairs.dtype}).resident_blocks * block_size / warp_size;
  const Index parts = ceil_div(warps, sum_jobs(pairs));
  return {false, round_up(std::max(ceil_div(pairs.rows, parts), pairs.columns), warp_size)};
}

class GpuDistances final : public DistanceKernels {
 public:
  explicit GpuDistances(SharedLauncher launcher) : launcher_(launcher) {}

  void pairwise(const PairwiseCall& call) override {
    const auto turn = launcher_.take_turn("pairwise");
    const RowPairs& pairs = call.pairs;
    const int across = threads_across(pairs);
    const Kernel& kernel = launcher_.gpu.kernel(
        kernels::pairwise,
        {pairs.dtype, pairs.norm == Norm::manhattan, across, pairs.features > feature_run});
    const PairwiseArguments arguments{arguments_of(pairs), call.out, call.row_step,
                                      call.column_step, pairs.norm == Norm::euclidean};
    const Index tiles = ceil_div(pairs.rows, rows_per_tile(across)) *
                        ceil_div(pairs.columns, across * columns_per_thread);
    launcher_.gpu.launch(kernel, tiles, &arguments);
  }

  Index parts_for(const RowPairs& pairs) override {
    const auto turn = launcher_.take_turn("parts_for");
    return ceil_div(pairs.rows, plan_sums(launcher_.gpu, pairs).part_rows);
  }

  void nearest(const NearestCall& call) override {
    const auto turn = launcher_.take_turn("nearest");
    Launcher& gpu = launcher_.gpu;
    const RowPairs& pairs = call.pairs;
    const auto launch = [&](const Kernel& kernel, Index blocks, Index part_rows) {
      const NearestArguments arguments{.pairs = arguments_of(pairs),
                                       .labels = call.labels,
                                       .distances = call.distances,
                                       .previous_labels = call.previous_labels,
                                       .totals = call.totals,
                                       .totals_width = totals_width(pairs.features),
                                       .part_rows = part_rows};
      gpu.launch(kernel, blocks, &arguments);
    };
    const auto label_only = [&] {
      const Index height = rows_per_tile(threads_across(pairs));
      launch(nearest_kernel(gpu, pairs, false), ceil_div(pairs.rows, height), height);
    };
    if (call.totals == nullptr) return label_only();

    const SumPlan plan = plan_sums(gpu, pairs);
    if (plan.is_fused) return launch(nearest_kernel(gpu, pairs, true), call.parts, plan.part_rows);
    label_only();
    launch(gpu.kernel(kernels::cluster_totals, {pairs.dtype}),
           ceil_div(call.parts * sum_jobs(pairs) * warp_size, block_size), plan.part_rows);
  }

  void shortlist(const ShortlistCall& call) override {
    static_assert(longest_shortlist <= warp_size);
    const auto turn = launcher_.take_turn("shortlist");
    const ShortlistArguments arguments{call.candidates, call.distances, call.indices, call.rows,
                                       call.columns,    call.count,     call.first};
    launcher_.gpu.launch(launcher_.gpu.kernel(kernels::shortlist, {call.dtype}),
                         ceil_div(call.rows * warp_size, block_size), &arguments);
  }

 private:
  SharedLauncher launcher_;
};

}  // namespace

std::shared_ptr<DistanceKernels> make_distance_kernels(SharedLauncher launcher) {
  return std::make_shared<GpuDistances>(launcher);
}

}  // namespace hearth::detail::cuda
