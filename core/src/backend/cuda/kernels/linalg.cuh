#pragma once

// What cuBLAS and cuSOLVER lack for stacks of matrices.

#include "backend/cuda/kernels/common.cuh"
#include "backend/cuda/kernels/linalg_arguments.hpp"

namespace hearth::detail::cuda {

template <class T>
T* column_of(const StackColumns& stack, Index line) {
  return static_cast<T*>(stack.data) + line / stack.columns * stack.stride +
         line % stack.columns * stack.leading;
}

template <class T>
T conjugate(T value) {
  if constexpr (ops::is_complex<T>) value.im = -value.im;
  return value;
}

template <class T>
struct SwapRows {
  using Arguments = SwapRowsArguments;

  static void run(const Arguments& a) {
    const Index line = thread_in_grid<Index>();
    if (line >= a.target.total) return;
    T* column = column_of<T>(a.target, line);
    const int* pivots = a.pivots + line / a.target.columns * a.end;
    for (Index row = a.first; row < a.end; ++row) {
      const T held = column[row];
      column[row] = column[pivots[row] - 1];
      column[pivots[row] - 1] = held;
    }
  }
};

template <class T, bool Adjoint>
struct Reflect {
  using Arguments = ReflectArguments;

  static void run(const Arguments& a) {
    const Index line = thread_in_grid<Index>();
    if (line >= a.target.total) return;
    const Index matrix = line / a.target.columns;
    T* column = column_of<T>(a.target, line);
    for (Index step = 0; step < a.reflections; ++step) {
      const Index j = Adjoint ? step : a.reflections - 1 - step;
      const T* v = static_cast<const T*>(a.packed) + matrix * a.stride + j * a.leading;
      const T tau = static_cast<const T*>(a.tau)[matrix * a.reflections + j];
      T along = column[j];
      for (Index i = j + 1; i < a.target.rows; ++i) along = along + conjugate(v[i]) * column[i];
      along = along * (Adjoint ? conjugate(tau) : tau);
      column[j] = column[j] - along;
      for (Index i = j + 1; i < a.target.rows; ++i) column[i] = column[i] - v[i] * along;
    }
  }
};

}  // namespace hearth::detail::cuda
