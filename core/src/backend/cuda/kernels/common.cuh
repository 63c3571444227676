#pragma once

// A kernel is a struct template with a type `Arguments` and a function `run`. Its entry point is
// generated (kernel_source.cpp).

#include "backend/cuda/kernels/arguments.hpp"

namespace hearth::detail::cuda {

template <bool Condition, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool Condition, class A, class B>
using Either = typename Choice<Condition, A, B>::Type;

/// The type that arithmetic on `T` happens in.
template <class T>
using Compute = Either<ops::is_16_bit<T>, float, T>;

/// Kernels are launched while their predecessor still runs, so each starts with this. Pointers
/// must not be `__restrict__`, which would let loads move above the wait.
inline void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class I>
I thread_in_grid() {
  return I(blockIdx.x) * block_size + I(threadIdx.x);
}

/// Neighbouring elements that one instruction loads or stores.
template <class T, int Width>
struct alignas(Width == 1 ? alignof(T) : sizeof(T) * Width) Pack {
  T lanes[Width];

  T& operator[](int lane) { return lanes[lane]; }
  const T& operator[](int lane) const { return lanes[lane]; }

  static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }

  /// These take the first `count` elements one by one, so they need no alignment.
  static Pack load_some(const T* from, int count) {
    Pack pack{};
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      if (lane < count) pack[lane] = from[lane];
    }
    return pack;
  }
  void store_some(T* to, int count) const {
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      if (lane < count) to[lane] = lanes[lane];
    }
  }
};

/// Divides `rest` by `divisor`, and returns the remainder: the innermost index of a position.
template <class I>
I peel(I& rest, const Divisor& divisor) {
  const I whole = rest;
  if constexpr (sizeof(I) == 4) {
    rest = I((__umulhi(unsigned(whole), divisor.multiplier) + unsigned(whole)) >> divisor.shift);
  } else {
    rest = whole / divisor.value;
  }
  return whole - rest * I(divisor.value);
}

/// One axis of a sliding window.
template <int Size, int Stride, int Padding, int Dilation>
struct Slide {
  static constexpr int size = Size;

  /// Finds the element under `tap` of `window`, and says whether it lies in the image.
  template <class I>
  static bool element(I window, int tap, Index extent, I& found) {
    found = window * Stride - Padding + tap * Dilation;
    return found >= 0 && found < I(extent);
  }

  /// Finds the window whose `tap` lies on `element`, and says whether there is one.
  template <class I>
  static bool window(I element, int tap, Index windows, I& found) {
    const I start = element + Padding - tap * Dilation;
    found = start / Stride;
    return start >= 0 && start % Stride == 0 && found < I(windows);
  }
};

template <class T>
struct Total {
  T value;
  void merge(const Total& other) { value += other.value; }
};

/// The value of the thread whose number differs by the bit `distance`.
template <class T>
T exchange(const T& mine, int distance) {
  static_assert(sizeof(T) % sizeof(unsigned) == 0);
  if (distance >= warp_size) {
    __shared__ T board[block_size];
    __syncthreads();
    board[threadIdx.x] = mine;
    __syncthreads();
    return board[threadIdx.x ^ distance];
  }
  struct Words {
    unsigned list[sizeof(T) / sizeof(unsigned)];
  };
  auto words = same_bits<Words>(mine);
#pragma unroll
  for (unsigned& word : words.list) word = __shfl_xor_sync(~0U, word, distance);
  return same_bits<T>(words);
}

/// Merges the values of `lanes` threads that lie `step` apart, and gives each of them the result.
/// Both are powers of two. The whole block must call it.
template <class T>
T merge_lanes(T mine, int lanes, int step = 1) {
  for (int distance = step; distance < lanes * step; distance *= 2) {
    mine.merge(exchange(mine, distance));
  }
  return mine;
}

/// Called by the whole block once it has written its partial results. True in the last of the
/// blocks that share `ticket`, which then sees what all of them wrote.
inline bool is_last_split(const Splits& splits, unsigned ticket) {
  __threadfence();
  __syncthreads();
  const unsigned last = splits.count - 1;
  bool drew_last = false;
  if (threadIdx.x == 0) {
    drew_last = atomicInc(&splits.tickets[ticket], last) == last;
    __threadfence();
  }
  return __syncthreads_or(drew_last) != 0;
}

/// Whether `label` is in [0, classes). The host hears of one that is not, if `reports` is set.
inline bool check_label(Index label, Index classes, volatile LabelFault* fault, bool reports,
                        bool is_row = false) {
  if (label >= 0 && label < classes) return true;
  if (reports) {
    fault->label = label;
    fault->is_row = is_row;
    fault->classes = classes;
  }
  return false;
}

}  // namespace hearth::detail::cuda
