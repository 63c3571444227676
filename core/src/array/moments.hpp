#pragma once

// What the statistics share. `Array` is Tensor or DNDarray.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/reduce.hpp"

namespace hearth::detail {

/// The dtype that statistics of `dtype` are computed in.
constexpr DType wide_dtype(DType dtype) { return is_complex(dtype) ? complex128 : float64; }

constexpr bool holds_nans(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// The dtype of a mean that is made from two arrays.
inline DType joint_mean_dtype(DType a, DType b) {
  return holds_nans(a) || holds_nans(b) ? result_type(a, b) : mean_dtype(a);
}

inline void check_real(const char* op, DType dtype) {
  if (is_complex(dtype)) {
    fail<TypeError>("{}: {} is not supported; take abs, real or imag first", op, dtype);
  }
}

template <class Array>
Array nans_replaced(const Array& x, double replacement) {
  if (!holds_nans(x.dtype())) return x;
  return fuse([&](Expr value) { return where(isnan(value), replacement, value); }, x);
}

/// The values of an array in slices along some axes. Results keep those axes, with length 1.
template <class Array>
class Slices {
 public:
  Slices(const char* op, const Array& x, const Axes& axes)
      : x_(x), axes_(axes), mask_(checked_axes(op, axes, x.ndim())) {}

  const Array& array() const { return x_; }
  double length() const { return static_cast<double>(reduced_count(x_.shape(), mask_)); }

  /// The wide sums of `terms`, which has the axes of the array.
  Array total(const Array& terms) const {
    return sum(terms, axes_, {.keepdims = true, .dtype = wide_dtype(terms.dtype())});
  }

  /// How many values of each slice are not NaN, as float64.
  Array present() const {
    return length() - sum(isnan(x_), axes_, {.keepdims = true}).astype(float64);
  }

  /// A result without the axes, unless they are to be kept. None is split, so nothing moves.
  Array finish(const Array& result, bool keepdims) const {
    Indexers key(x_.ndim(), Slice{});
    for (int axis = 0; axis < x_.ndim(); ++axis) {
      if (has_axis(mask_, axis) && !keepdims) key[axis] = Index{0};
    }
    return result.index(key);
  }

 private:
  Array x_;
  Axes axes_;
  AxisMask mask_;
};

/// Each value's distance from the mean of its slice. The mean is held in two parts, a rounded one
/// and what that is off by, so that a large mean costs small distances no digits.
template <class Array>
class Deviations {
 public:
  explicit Deviations(const Slices<Array>& slices)
      : x_(slices.array()), mean_(slices.total(x_) / slices.length()) {
    refine(slices, slices.length());
  }

  /// NaN is left out of the mean and has the distance 0. `count` is that of the other values.
  Deviations(const Slices<Array>& slices, const Array& count)
      : x_(slices.array()), skips_nans_(true) {
    mean_ = slices.total(nans_replaced(x_, 0)) / count;
    refine(slices, count);
  }

  /// `function` of each wide distance, and of the elements of `others` that meet it.
  template <class Function, class... Others>
  Array map(const Function& function, const Others&... others) const {
    const auto term = [&](Expr x, Expr mean, Expr error, auto... rest) {
      return function(masked(x, (x.astype(mean.dtype()) - mean) - error), rest...);
    };
    return fuse(term, x_, mean_, error_, others...);
  }

 private:
  Expr masked(Expr x, Expr term) const { return skips_nans_ ? where(isnan(x), 0, term) : term; }

  template <class Count>
  void refine(const Slices<Array>& slices, const Count& count) {
    const auto rough = [&](Expr x, Expr mean) { return masked(x, x.astype(mean.dtype()) - mean); };
    error_ = slices.total(fuse(rough, x_, mean_)) / count;
  }

  Array x_;
  Array mean_;
  Array error_;
  bool skips_nans_ = false;
};

}  // namespace hearth::detail
