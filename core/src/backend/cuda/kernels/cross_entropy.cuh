#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// How many of the labels `first`, `first + step` ... are not ignored, summed over the block.
inline Index count_labels(const CrossEntropyArguments& a, Index first, Index step) {
  Total<Index> count{0};
  for (Index row = first; row < a.rows; row += step) count.value += a.labels[row] != a.ignore_index;
  return merge_lanes(count, block_size).value;
}

/// Fills `counts`, on `block_size` blocks, where there are too many rows for each block to count.
struct CountLabels {
  using Arguments = CrossEntropyArguments;

  static void run(const Arguments& a) {
    const Index count = count_labels(a, thread_in_grid<Index>(), block_size * block_size);
    if (threadIdx.x == 0) a.counts[blockIdx.x] = count;
  }
};

/// The loss and its derivative together. The blocks take turns at the rows.
template <class T>
struct CrossEntropy {
  using Arguments = CrossEntropyArguments;

  struct Largest {
    T value;
    void merge(const Largest& other) { value = other.value > value ? other.value : value; }
  };

  static Index divisor(const Arguments& a) {
    if (!a.mean) return 1;
    const Index count = a.counts == nullptr
                            ? count_labels(a, threadIdx.x, block_size)
                            : merge_lanes(Total<Index>{a.counts[threadIdx.x]}, block_size).value;
    return count > 0 ? count : 1;
  }

  /// Whether the row adds to the loss. Reports a bad label.
  static bool is_counted(const Arguments& a, Index label, int lane) {
    return label != a.ignore_index && check_label(label, a.classes, a.fault, lane == 0);
  }

  /// Called by the whole block, also for rows past the end.
  static T row_loss(const Arguments& a, Index row, int lane, T scale) {
    const Index classes = row < a.rows ? a.classes : 0;
    const Index label = row < a.rows ? a.labels[row] : a.ignore_index;
    const T* logits = static_cast<const T*>(a.logits) + row * a.classes;

    Largest largest{-ops::math::infinity<T>()};
    for (Index i = lane; i < classes; i += a.lanes) largest.merge({logits[i]});
    const T shift = merge_lanes(largest, a.lanes).value;
    Total<T> sum{0};
    for (Index i = lane; i < classes; i += a.lanes) sum.value += ops::math::exp(logits[i] - shift);
    sum = merge_lanes(sum, a.lanes);

    const bool counted = is_counted(a, label, lane);
    const T loss = counted ? ops::math::log(sum.value) + (shift - logits[label]) : T(0);
    if (a.dlogits != nullptr) {
      T* dlogits = static_cast<T*>(a.dlogits) + row * a.classes;
      for (Index i = lane; i < classes; i += a.lanes) {
        const T probability = ops::math::exp(logits[i] - shift) / sum.value;
        dlogits[i] = counted ? (probability - T(i == label ? 1 : 0)) * scale : T(0);
      }
    }
    return loss;
  }

  static void run(const Arguments& a) {
    const auto count = static_cast<double>(divisor(a));
    const int lane = threadIdx.x % a.lanes;
    const Index block_rows = block_size / a.lanes;
    Total<double> total{0};
    for (Index first = blockIdx.x * block_rows; first < a.rows; first += gridDim.x * block_rows) {
      const Index row = first + threadIdx.x / a.lanes;
      const T loss = row_loss(a, row, lane, T(1 / count));
      if (lane != 0 || row >= a.rows) continue;
      total.value += loss;
      if (a.per_row) static_cast<T*>(a.loss)[row] = loss;
    }
    if (a.per_row) return;

    total = merge_lanes(total, block_size);
    if (a.splits.count > 1) {
      auto* partials = static_cast<double*>(a.splits.partials);
      if (threadIdx.x == 0) partials[blockIdx.x] = total.value;
      if (!is_last_split(a.splits, 0)) return;
      total.value = 0;
      for (int i = threadIdx.x; i < a.splits.count; i += block_size) total.value += partials[i];
      total = merge_lanes(total, block_size);
    }
    if (threadIdx.x == 0) *static_cast<T*>(a.loss) = T(total.value / count);
  }
};

}  // namespace hearth::detail::cuda
