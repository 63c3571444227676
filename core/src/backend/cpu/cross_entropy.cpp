#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

Index count_labels(const CrossEntropyCall& call) {
  Index counted = 0;
  for (Index row = 0; row < call.rows; ++row) {
    const Index label = call.labels[row];
    if (label == call.ignore_index) continue;
    if (label < 0 || label >= call.classes) {
      fail<IndexError>("cross_entropy: label {} is out of range for {} classes", label,
                       call.classes);
    }
    ++counted;
  }
  return counted;
}

/// Returns the row's loss, and writes `scale` times its derivative unless `gradient` is null.
template <class T>
T row_loss(const T* logits, Index classes, Index label, T scale, T* gradient) {
  T largest = logits[0];
#pragma omp simd reduction(max : largest)
  for (Index c = 0; c < classes; ++c) largest = logits[c] > largest ? logits[c] : largest;
  T total = 0;
  if (gradient == nullptr) {
#pragma omp simd reduction(+ : total)
    for (Index c = 0; c < classes; ++c) total += ops::math::exp(logits[c] - largest);
  } else {
#pragma omp simd reduction(+ : total)
    for (Index c = 0; c < classes; ++c) total += gradient[c] = ops::math::exp(logits[c] - largest);
    const T factor = scale / total;
    for (Index c = 0; c < classes; ++c) gradient[c] *= factor;
    gradient[label] -= scale;
  }
  return ops::math::log(total) - (logits[label] - largest);
}

template <class T>
void cross_entropy_of(const CrossEntropyCall& call) {
  const Index counted = std::max<Index>(count_labels(call), 1);
  const double scale = call.reduction == LossReduction::mean ? 1 / static_cast<double>(counted) : 1;
  const bool reduces = call.reduction != LossReduction::none;
  const Buffer buffer = scratch<T>(reduces ? call.rows : 0);
  T* losses = reduces ? buffer.data<T>() : static_cast<T*>(call.loss);
  parallel_for(call.rows, 8 * call.classes, [&](Index begin, Index end) {
    with_best_isa([&]<int>() {
      for (Index row = begin; row < end; ++row) {
        const Index first = row * call.classes;
        T* gradient = call.dlogits != nullptr ? static_cast<T*>(call.dlogits) + first : nullptr;
        if (call.labels[row] != call.ignore_index) {
          losses[row] = row_loss(static_cast<const T*>(call.logits) + first, call.classes,
                                 call.labels[row], static_cast<T>(scale), gradient);
        } else {
          losses[row] = 0;
          if (gradient != nullptr) std::fill_n(gradient, call.classes, T(0));
        }
      }
    });
  });
  if (!reduces) return;
  double total = 0;
  for (Index row = 0; row < call.rows; ++row) total += losses[row];
  *static_cast<T*>(call.loss) = static_cast<T>(total * scale);
}

}  // namespace

void cross_entropy(const CrossEntropyCall& call) {
  dispatch_among<float, double>("cross_entropy", call.dtype,
                                [&]<class T>() { cross_entropy_of<T>(call); });
}

}  // namespace hearth::detail::host
