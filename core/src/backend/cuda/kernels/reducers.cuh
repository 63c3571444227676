#pragma once

// A reducer starts as `empty()`, is `prepare`d with a sample of its line, takes one thread's
// elements through `add` in rising order, is `close`d, and then merged with others.

#include "backend/cuda/kernels/common.cuh"

namespace hearth::detail::cuda {

/// A sum or a product, in 64 bits. Integers wrap, so they are accumulated without a sign; those of
/// a mean must not, and are accumulated as floats.
template <class T, class Out, bool Product, bool Mean>
struct Accumulate {
  static constexpr bool is_whole = !Mean && (ops::is_integer<T> || ops::is_bool<T>);
  using Inexact = Either<ops::is_complex<T>, ops::Complex<double>, double>;
  using Wide = Either<is_whole, unsigned long long, Inexact>;

  Wide total;

  static Accumulate empty() { return {ops::convert<Wide>(Product ? 1 : 0)}; }
  void prepare(T /*sample*/) {}
  void add(T value, Index /*position*/) { merge({ops::convert<Wide>(value)}); }
  void close() {}
  void merge(const Accumulate& other) {
    total = Product ? total * other.total : total + other.total;
  }

  void store(const ReduceArguments& a, Index at) const {
    if constexpr (is_whole && !ops::is_same<T, unsigned long long>) {
      store_scaled(static_cast<long long>(total), a, at);
    } else {
      store_scaled(total, a, at);
    }
  }

  template <class Value>
  static void store_scaled(Value value, const ReduceArguments& a, Index at) {
    Out& out = static_cast<Out*>(a.out)[at];
    if (Product || a.scale == 1) {
      out = ops::convert<Out>(value);
    } else if constexpr (ops::is_complex<T>) {
      out = ops::convert<Out>(Value{value.re * a.scale, value.im * a.scale});
    } else {
      out = ops::convert<Out>(static_cast<double>(value) * a.scale);
    }
  }
};

/// The smallest or largest element and its first position. NaN beats every number.
template <class T, bool Largest>
struct Extreme {
  Compute<T> value;
  Index position;  ///< -1 while there is none.

  static bool beats(Compute<T> a, Compute<T> b) {
    return (Largest ? a > b : a < b) || (a != a && b == b);
  }

  static Extreme empty() { return {Compute<T>{}, -1}; }
  void prepare(T /*sample*/) {}
  void add(T element, Index at) {
    const auto candidate = ops::convert<Compute<T>>(element);
    if (position < 0 || beats(candidate, value)) *this = {candidate, at};
  }
  void close() {}
  void merge(const Extreme& other) {
    if (other.position < 0) return;
    if (position < 0 || beats(other.value, value) ||
        (other.position < position && !beats(value, other.value))) {
      *this = other;
    }
  }

  void store(const ReduceArguments& a, Index at) const {
    static_cast<T*>(a.out)[at] = ops::convert<T>(value);
    if (a.second != nullptr) static_cast<Index*>(a.second)[at] = position;
  }
};

/// The mean, and the sum of squared deviations from it, in one pass. Everything is measured from
/// one of the elements, so a large common offset costs no precision.
template <class T>
struct Moments {
  double pivot;
  double mean;     ///< Less the pivot. Until `close`, the sum of the distances from the pivot.
  double squares;  ///< Until `close`, about the pivot.
  Index count;

  static bool is_finite(double x) { return x - x == 0; }

  static Moments empty() { return {0, 0, 0, 0}; }
  void prepare(T sample) {
    const auto x = ops::convert<double>(sample);
    pivot = is_finite(x) ? x : 0;
  }
  void add(T element, Index /*position*/) {
    const double distance = ops::convert<double>(element) - pivot;
    ++count;
    mean += distance;
    squares += distance * distance;
  }
  void close() {
    if (count == 0) return;
    const double sum = mean;
    mean /= static_cast<double>(count);
    squares -= sum * mean;
    if (squares < 0) squares = 0;
  }
  // Chan, Golub and LeVeque's update.
  void merge(const Moments& other) {
    if (other.count == 0) return;
    if (count == 0) {
      *this = other;
      return;
    }
    const double gap = (other.pivot - pivot) + (other.mean - mean);
    const double share =
        static_cast<double>(other.count) / static_cast<double>(count + other.count);
    squares += other.squares + gap * gap * share * static_cast<double>(count);
    mean += is_finite(gap) ? gap * share : other.mean;
    count += other.count;
  }

  void store(const ReduceArguments& a, Index at) const {
    static_cast<double*>(a.out)[at] = pivot + mean;
    static_cast<double*>(a.second)[at] = squares;
  }
};

}  // namespace hearth::detail::cuda
