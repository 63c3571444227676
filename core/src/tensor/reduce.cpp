#include "tensor/reduce.hpp"

#include <algorithm>
#include <hearth/core/tensor_functions.hpp>
#include <limits>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "tensor/map.hpp"
#include "tensor/precision.hpp"

namespace hearth::detail {
namespace {

bool finds_position(ReduceKind kind) {
  return kind == ReduceKind::argmin || kind == ReduceKind::argmax;
}

Scalar identity_of(ReduceKind kind, DType dtype) {
  if (kind == ReduceKind::sum || kind == ReduceKind::moments) return 0;
  if (kind == ReduceKind::prod) return 1;
  const bool highest = kind == ReduceKind::min || kind == ReduceKind::argmin;
  return dispatch(dtype, [&]<class T>() -> Scalar {
    if constexpr (std::is_integral_v<T>) {
      return highest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    }
    return (highest ? 1 : -1) * std::numeric_limits<double>::infinity();
  });
}

/// An order of the axes in memory that has the reduced ones side by side: that of `x` if possible,
/// so that nothing is copied. Positions count in row order, so then theirs must be ascending too.
Shape reduction_order(const Tensor& x, AxisMask axes, bool ascending) {
  Shape order = memory_order(x.shape(), x.strides());
  const auto is_reduced = [&](Index axis) { return has_axis(axes, static_cast<int>(axis)); };
  int runs = 0;
  Index previous = -1;
  bool in_order = true;
  for (const Index axis : order) {
    if (x.shape()[axis] == 1) continue;
    if (is_reduced(axis) && (previous < 0 || !is_reduced(previous))) {
      ++runs;
    } else if (is_reduced(axis) && axis < previous) {
      in_order = false;
    }
    previous = axis;
  }
  if (runs <= 1 && (in_order || !ascending)) return order;
  Index* first_reduced = std::stable_partition(order.begin(), order.end(),
                                               [&](Index axis) { return !is_reduced(axis); });
  if (ascending) std::sort(first_reduced, order.end());
  return order;
}

}  // namespace

Reduced reduce(const char* op, ReduceKind kind, const Tensor& x, AxisMask axes, DType out_dtype,
               double scale) {
  const bool accumulates = kind == ReduceKind::sum || kind == ReduceKind::prod;
  if (!accumulates && is_complex(x.dtype())) {
    fail<TypeError>("{}: {} is not supported; take abs, real or imag first", op, x.dtype());
  }
  const Shape order = reduction_order(x, axes, finds_position(kind));
  const Shape shape = reduced_shape(x.shape(), axes, true);
  const auto allocate = [&, strides = dense_strides(shape, order)](DType dtype) {
    return empty_strided(shape, strides, dtype, x.device());
  };
  Reduced result{allocate(out_dtype), {}};
  if (finds_position(kind)) result.second = allocate(int64);
  if (kind == ReduceKind::moments) result.second = allocate(float64);

  if (x.size() == 0) {
    // 0 times the scale, since the mean of nothing is NaN.
    const ops::Complex<double> nothing{0 * scale, 0 * scale};
    fill(result.value, scale != 1 ? Scalar(nothing) : identity_of(kind, out_dtype));
    if (result.second.defined()) fill(result.second, 0);
    return result;
  }
  Index outer = 1;
  Index length = 1;
  Index inner = 1;
  for (const Index axis : order) {
    Index& extent = has_axis(axes, static_cast<int>(axis)) ? length : (length > 1 ? inner : outer);
    extent *= x.shape()[axis];
  }
  if (length == 1) std::swap(outer, inner);
  const Tensor dense = with_strides(x, dense_strides(x.shape(), order));
  backend_of(x).reduce({kind, dense.raw_data(), x.dtype(), outer, length, inner,
                        result.value.raw_data(), out_dtype,
                        result.second.defined() ? result.second.raw_data() : nullptr, scale});
  return result;
}

DType sum_dtype(DType input) {
  if (is_unsigned_integer(input)) return uint64;
  return kind_of(input) <= ops::kind::integer ? int64 : ranged_dtype(input);
}

DType mean_dtype(DType input) { return kind_of(input) <= ops::kind::integer ? float32 : input; }

Tensor variance_from(const Tensor& squared_deviations, Index count, double correction) {
  const double freedom = static_cast<double>(count) - correction;
  return squared_deviations /
         (freedom > 0 && count > 0 ? freedom : std::numeric_limits<double>::quiet_NaN());
}

Tensor factor_class(const Tensor& factors, AxisMask axes) {
  const Tensor classes =
      fuse([](Expr x) { return where(isfinite(x), (x == 0).astype(uint8), 2); }, factors.detach());
  return reduce("prod", ReduceKind::max, classes, axes, uint8).value;
}

bool may_need_mending(const Tensor& product) {
  if (!is_floating(product.dtype()) && !is_complex(product.dtype())) return false;
  return product.device() != cpu || any(isnan(product)).item<bool>();
}

Tensor mend_product(const Tensor& product, const Tensor& largest_class) {
  return fuse([](Expr x, Expr largest) { return where(isnan(x) & (largest == 1), 0, x); }, product,
              largest_class);
}

void check_not_empty(const char* op, const Shape& shape, AxisMask axes) {
  if (reduced_count(shape, axes) == 0) {
    fail<ValueError>("{}: shape {} has no elements to choose from", op, shape);
  }
}

}  // namespace hearth::detail
