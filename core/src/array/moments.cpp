// Weighted means, and the third and fourth moments.

#include "array/moments.hpp"

#include <algorithm>
#include <cmath>
#include <hearth/core/constants.hpp>
#include <hearth/core/statistics.hpp>

#include "array/layout.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::fail;
using detail::Slices;

/// A view of the weights that broadcasts to `shape`, and has its extents along the axes.
template <class Array>
Array weights_along(const Array& weights, const Shape& shape, const Axes& axes) {
  if (weights.shape() == shape) return weights;
  Shape named;
  Shape extents;
  for (const Index axis : axes.list()) {
    named.push_back(detail::checked_axis("average", axis, shape.size()));
    extents.push_back(shape[named.back()]);
  }
  if (axes.is_all() || weights.shape() != extents) {
    fail<ValueError>("average: weights of shape {} fit neither shape {} nor its named axes {}",
                     weights.shape(), shape, axes.list());
  }
  Shape order;
  Indexers key(shape.size(), newaxis);
  for (int axis = 0; axis < shape.size(); ++axis) {
    const Index* place = std::find(named.begin(), named.end(), axis);
    if (place == named.end()) continue;
    order.push_back(place - named.begin());
    key[axis] = Slice{};
  }
  return weights.permute(order).index(key);
}

template <class Array>
Array weighted_mean(const Array& x, const Array& given, const Axes& axes, bool keepdims) {
  const Slices slices("average", x, axes);
  const Array weights = weights_along(given, x.shape(), axes);
  const DType dtype = detail::joint_mean_dtype(x.dtype(), weights.dtype());
  const Array weight = slices.total(weights);
  if (any(weight == 0)) {
    fail<ValueError>("average: weights of shape {} add up to 0 in a slice", given.shape());
  }
  const auto term = [&](Expr value, Expr w) { return value.astype(detail::wide_dtype(dtype)) * w; };
  return slices.finish((slices.total(fuse(term, x, weights)) / weight).astype(dtype), keepdims);
}

/// `estimate` gets the third or fourth moment in units of the deviation, and the slices' length.
template <class Array>
Array standard_moment(const char* op, int order, const Array& x, const Axes& axes, bool keepdims,
                      const std::function<Expr(Expr, double)>& estimate) {
  const Slices slices(op, x, axes);
  detail::check_real(op, x.dtype());
  const detail::Deviations deviations(slices);
  const double n = slices.length();
  const Array deviation = sqrt(slices.total(deviations.map([](Expr d) { return d * d; })) / n);
  // Scaled first, since the power of a large or small distance could leave the range of float64.
  const auto power = [order](Expr d, Expr unit) {
    const Expr z = d / unit;
    return order == 3 ? z * z * z : square(z * z);
  };
  // In units of a deviation that overflowed, every distance would pass for 0.
  const auto result = [&](Expr total, Expr unit) {
    const Expr moment = where(isinf(unit) | (unit == 0), nan, total / n);
    return estimate(moment, n).astype(detail::mean_dtype(x.dtype()));
  };
  const Array total = slices.total(deviations.map(power, deviation));
  return slices.finish(fuse(result, total, deviation), keepdims);
}

template <class Array>
Array skew_of(const Array& x, const Axes& axes, const SkewOptions& options) {
  return standard_moment("skew", 3, x, axes, options.keepdims, [&](Expr moment, double n) {
    return options.unbiased && n > 2 ? moment * (std::sqrt(n * (n - 1)) / (n - 2)) : moment;
  });
}

template <class Array>
Array kurtosis_of(const Array& x, const Axes& axes, const KurtosisOptions& options) {
  return standard_moment("kurtosis", 4, x, axes, options.keepdims, [&](Expr moment, double n) {
    Expr excess = moment - 3;
    if (options.unbiased && n > 3)
      excess = (excess * (n + 1) + 6) * ((n - 1) / ((n - 2) * (n - 3)));
    return options.fisher ? excess : excess + 3;
  });
}

}  // namespace

DNDarray average(const DNDarray& x, const DNDarray& weights, const Axes& axes,
                 const ReduceOptions& options) {
  detail::check_same_ranks("average", x.comm(), weights.comm());
  detail::check_same_device("average", x.local(), weights.local());
  // So that the sums of the weights are split as those of the values are.
  const bool follows = x.split() && weights.shape() == x.shape();
  return weighted_mean(x, follows ? detail::redistribute(weights, x.partition()) : weights, axes,
                       options.keepdims);
}

Tensor average(const Tensor& x, const Tensor& weights, const Axes& axes,
               const ReduceOptions& options) {
  detail::check_same_device("average", x, weights);
  return weighted_mean(x, weights, axes, options.keepdims);
}

DNDarray average(const DNDarray& x, const Axes& axes, const ReduceOptions& options) {
  return mean(x, axes, options);
}

Tensor average(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return mean(x, axes, options);
}

DNDarray skew(const DNDarray& x, const Axes& axes, const SkewOptions& options) {
  return skew_of(x, axes, options);
}

Tensor skew(const Tensor& x, const Axes& axes, const SkewOptions& options) {
  return skew_of(x, axes, options);
}

DNDarray kurtosis(const DNDarray& x, const Axes& axes, const KurtosisOptions& options) {
  return kurtosis_of(x, axes, options);
}

Tensor kurtosis(const Tensor& x, const Axes& axes, const KurtosisOptions& options) {
  return kurtosis_of(x, axes, options);
}

}  // namespace hearth
