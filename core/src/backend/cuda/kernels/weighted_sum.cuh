#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// Adds in order and fuses no product with a sum, so the bits are those of the host's `combine`.
template <class T, class Result>
struct WeightedSum {
  using Arguments = WeightedSumArguments;
  using A = Compute<T>;

  static float times(float a, float b) { return __fmul_rn(a, b); }
  static double times(double a, double b) { return __dmul_rn(a, b); }

  static void run(const Arguments& a) {
    constexpr int lanes = Arguments::per_thread;
    const Index first = Index(blockIdx.x) * block_size * lanes + threadIdx.x;
    A sums[lanes] = {};
    for (int input = 0; input < a.input_count; ++input) {
      if (a.weights[input] == 0) continue;
      const T* values = static_cast<const T*>(a.inputs[input]);
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        const Index at = first + lane * block_size;
        const A term = at < a.count ? times(A(a.weights[input]), A(values[at])) : A(0);
        sums[lane] = input == 0 ? term : sums[lane] + term;
      }
    }
    for (int output = 0; output < a.output_count; ++output) {
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        const Index at = first + lane * block_size;
        if (at >= a.count) continue;
        static_cast<Result*>(a.outputs[output])[at] = Result(Compute<Result>(sums[lane]));
      }
    }
  }
};

}  // namespace hearth::detail::cuda
