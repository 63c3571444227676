#include <algorithm>
#include <hearth/core/tensor_functions.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "tensor/gradient_rules.hpp"
#include "tensor/map.hpp"
#include "tensor/reduce.hpp"

namespace hearth {
namespace {

using namespace detail;

/// Turns a result with the reduced axes kept into the one that was asked for.
Tensor finish(Tensor kept, const Tensor& x, AxisMask axes, bool keepdims) {
  return keepdims ? std::move(kept) : kept.reshape(reduced_shape(x.shape(), axes, false));
}

Tensor scaled_sum(const char* op, const Tensor& x, AxisMask axes, DType dtype, double scale) {
  Tensor total = reduce(op, ReduceKind::sum, x, axes, dtype, scale).value;
  if (needs_recording(x) && is_floating(dtype)) {
    record(op, total, {x}, [shape = x.shape(), scale](BackwardContext& context) {
      const Tensor each = scale == 1 ? context.gradient : context.gradient * scale;
      context.set_gradient(0, each.broadcast_to(shape));
    });
  }
  return total;
}

/// The standard casts before it accumulates, which matters only where the cast loses something.
Tensor cast_for_sum(const Tensor& x, std::optional<DType> dtype) {
  if (!dtype || (is_integer(x.dtype()) && is_integer(*dtype))) return x;
  return kind_of(*dtype) == kind_of(x.dtype()) && itemsize(*dtype) > itemsize(x.dtype())
             ? x
             : x.astype(*dtype);
}

/// As float64, with the reduced axes kept.
Tensor variance(const char* op, const Tensor& x, AxisMask axes, double correction) {
  const Reduced moments = reduce(op, ReduceKind::moments, x, axes, float64);
  const Index count = reduced_count(x.shape(), axes);
  Tensor result = variance_from(moments.second, count, correction);
  if (needs_recording(x)) {
    const double scale = 2 / (static_cast<double>(count) - correction);
    record(op, result, {x},
           [x = SavedTensor(x), center = moments.value, scale](BackwardContext& context) {
             const auto slope = [scale](auto value, auto middle, auto dy) {
               return ((value - middle) * dy * scale).astype(value.dtype());
             };
             context.set_gradient(0, fuse(slope, context.saved(x), center, context.gradient));
           });
  }
  return result;
}

Tensor extreme(const char* op, ReduceKind kind, const Tensor& x, const Axes& given, bool keepdims) {
  const AxisMask axes = checked_axes(op, given, x.ndim());
  check_not_empty(op, x.shape(), axes);
  Tensor best = reduce(op, kind, x, axes, x.dtype()).value;
  if (needs_recording(x)) {
    record(op, best, {x},
           [x = SavedTensor(x), y = SavedTensor(best), given](BackwardContext& context) {
             // Ties share the gradient.
             const Tensor chosen = context.saved(x) == context.saved(y);
             context.set_gradient(
                 0, chosen * context.gradient / sum(chosen, given, {.keepdims = true}));
           });
  }
  return finish(std::move(best), x, axes, keepdims);
}

Tensor position_of_extreme(const char* op, ReduceKind kind, const Tensor& x,
                           std::optional<int> axis, bool keepdims) {
  const AxisMask axes = checked_axes(op, axis ? Axes(*axis) : Axes(), x.ndim());
  check_not_empty(op, x.shape(), axes);
  return finish(reduce(op, kind, x, axes, x.dtype()).second, x, axes, keepdims);
}

Tensor truth(const char* op, ReduceKind kind, const Tensor& x, const Axes& given, bool keepdims) {
  const AxisMask axes = checked_axes(op, given, x.ndim());
  return finish(reduce(op, kind, x.astype(bool_), axes, bool_).value, x, axes, keepdims);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, const SumOptions& options) {
  const AxisMask mask = checked_axes("sum", axes, x.ndim());
  return finish(scaled_sum("sum", cast_for_sum(x, options.dtype), mask,
                           options.dtype.value_or(sum_dtype(x.dtype())), 1),
                x, mask, options.keepdims);
}

Tensor prod(const Tensor& x, const Axes& axes, const SumOptions& options) {
  const AxisMask mask = checked_axes("prod", axes, x.ndim());
  const Tensor factors = cast_for_sum(x, options.dtype);
  const DType dtype = options.dtype.value_or(sum_dtype(x.dtype()));
  Tensor total = reduce("prod", ReduceKind::prod, factors, mask, dtype).value;
  if (may_need_mending(total)) total = mend_product(total, factor_class(factors, mask));
  if (needs_recording(factors)) {
    record("prod", total, {factors}, [x = SavedTensor(factors), axes](BackwardContext& context) {
      context.set_gradient(0, prod_gradient(context.saved(x), context.gradient, axes));
    });
  }
  return finish(std::move(total), x, mask, options.keepdims);
}

Tensor mean(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const AxisMask mask = checked_axes("mean", axes, x.ndim());
  const double scale = 1 / static_cast<double>(reduced_count(x.shape(), mask));
  return finish(scaled_sum("mean", x, mask, mean_dtype(x.dtype()), scale), x, mask,
                options.keepdims);
}

Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const AxisMask mask = checked_axes("var", axes, x.ndim());
  return finish(variance("var", x, mask, options.correction).astype(mean_dtype(x.dtype())), x, mask,
                options.keepdims);
}

Tensor stddev(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const AxisMask mask = checked_axes("stddev", axes, x.ndim());
  // The `where` makes the gradient of constant values 0, and not 0 times infinity.
  const auto root = [dtype = mean_dtype(x.dtype())](Expr v) {
    return sqrt(where(v == 0, 0, v)).astype(dtype);
  };
  return finish(fuse(root, variance("stddev", x, mask, options.correction)), x, mask,
                options.keepdims);
}

Tensor min(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return extreme("min", ReduceKind::min, x, axes, options.keepdims);
}

Tensor max(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return extreme("max", ReduceKind::max, x, axes, options.keepdims);
}

Tensor all(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return truth("all", ReduceKind::min, x, axes, options.keepdims);
}

Tensor any(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return truth("any", ReduceKind::max, x, axes, options.keepdims);
}

Tensor argmin(const Tensor& x, std::optional<int> axis, const ReduceOptions& options) {
  return position_of_extreme("argmin", ReduceKind::argmin, x, axis, options.keepdims);
}

Tensor argmax(const Tensor& x, std::optional<int> axis, const ReduceOptions& options) {
  return position_of_extreme("argmax", ReduceKind::argmax, x, axis, options.keepdims);
}

bool array_equal(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && all(a == b).item<bool>();
}

Expr detail::is_close(Expr a, Expr b, const CloseOptions& options) {
  if (kind_of(std::max(a.dtype(), b.dtype())) <= ops::kind::integer) {
    return is_close(a.astype(float64), b.astype(float64), options);
  }
  const Expr gap = abs(a - b);
  const Expr close = (a == b) | (isfinite(gap) & (gap <= options.atol + options.rtol * abs(b)));
  return options.equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  return all(fuse([&](Expr x, Expr y) { return is_close(x, y, options); }, a, b)).item<bool>();
}

}  // namespace hearth
