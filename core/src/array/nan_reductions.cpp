// Reductions that leave NaN out: each puts a value in its place that changes nothing.

#include <hearth/core/constants.hpp>
#include <hearth/core/statistics.hpp>

#include "array/moments.hpp"
#include "base/dispatch.hpp"

namespace hearth {
namespace {

using detail::holds_nans;
using detail::nans_replaced;
using detail::Slices;

/// `x` with `neutral` for NaN. Refuses bad axes under the caller's name.
template <class Array>
Array terms_of(const char* op, const Array& x, const Axes& axes, double neutral) {
  detail::checked_axes(op, axes, x.ndim());
  return nans_replaced(x, neutral);
}

template <class Array>
Array mean_of(const Array& x, const Axes& axes, const ReduceOptions& options) {
  const Slices slices("nanmean", x, axes);
  if (!holds_nans(x.dtype())) return mean(x, axes, options);
  const Array total = slices.total(nans_replaced(x, 0));
  return slices.finish((total / slices.present()).astype(x.dtype()), options.keepdims);
}

enum class Spread : std::uint8_t { variance, deviation };

template <class Array>
Array spread_of(Spread kind, const Array& x, const Axes& axes, const VarianceOptions& options) {
  const bool root = kind == Spread::deviation;
  const Slices slices(root ? "nanstd" : "nanvar", x, axes);
  if (!holds_nans(x.dtype())) return root ? stddev(x, axes, options) : var(x, axes, options);
  const Array count = slices.present();
  const Array squares =
      slices.total(detail::Deviations(slices, count).map([](Expr d) { return real(d * conj(d)); }));
  const auto spread = [&](Expr total, Expr n) {
    const Expr variance =
        total / where(n > std::max(options.correction, 0.0), n - options.correction, nan);
    // The `where` makes the gradient of constant values 0, and not 0 times infinity.
    return (root ? sqrt(where(variance == 0, 0, variance)) : variance)
        .astype(detail::real_dtype(x.dtype()));
  };
  return slices.finish(fuse(spread, squares, count), options.keepdims);
}

enum class End : std::uint8_t { lowest, highest };

void check_has_extreme(const char* op, const Shape& shape, DType dtype, const Axes& axes) {
  detail::check_not_empty(op, shape, detail::checked_axes(op, axes, shape.size()));
  detail::check_real(op, dtype);
}

template <class Array>
Array extreme(const char* op, End end, const Array& x, const Axes& axes,
              const ReduceOptions& options) {
  check_has_extreme(op, x.shape(), x.dtype(), axes);
  Array best = end == End::lowest ? min(nans_replaced(x, inf), axes, options)
                                  : max(nans_replaced(x, -inf), axes, options);
  if (!holds_nans(x.dtype()) || !any(isinf(best))) return best;
  return where(all(isnan(x), axes, options), nan, std::move(best));
}

template <class Array>
Array extreme_position(End end, const Array& x, std::optional<int> axis,
                       const ReduceOptions& options) {
  const char* op = end == End::lowest ? "nanargmin" : "nanargmax";
  const Axes axes = axis ? Axes(*axis) : Axes();
  check_has_extreme(op, x.shape(), x.dtype(), axes);
  if (!holds_nans(x.dtype())) {
    return end == End::lowest ? argmin(x, axis, options) : argmax(x, axis, options);
  }
  const Array best = extreme(op, end, x, axes, {.keepdims = true});
  if (any(isnan(best))) {
    detail::fail<ValueError>("{}: a slice of the array of shape {} holds only NaN", op, x.shape());
  }
  // Among the replaced values, a NaN could be taken for an infinite extreme.
  return argmax(x == best, axis, options);
}

}  // namespace

#define HEARTH_NAN_REDUCTIONS(Array)                                                       \
  Array nansum(const Array& x, const Axes& axes, const SumOptions& options) {              \
    return sum(terms_of("nansum", x, axes, 0), axes, options);                             \
  }                                                                                        \
  Array nanprod(const Array& x, const Axes& axes, const SumOptions& options) {             \
    return prod(terms_of("nanprod", x, axes, 1), axes, options);                           \
  }                                                                                        \
  Array nanmean(const Array& x, const Axes& axes, const ReduceOptions& options) {          \
    return mean_of(x, axes, options);                                                      \
  }                                                                                        \
  Array nanvar(const Array& x, const Axes& axes, const VarianceOptions& options) {         \
    return spread_of(Spread::variance, x, axes, options);                                  \
  }                                                                                        \
  Array nanstd(const Array& x, const Axes& axes, const VarianceOptions& options) {         \
    return spread_of(Spread::deviation, x, axes, options);                                 \
  }                                                                                        \
  Array nanmin(const Array& x, const Axes& axes, const ReduceOptions& options) {           \
    return extreme("nanmin", End::lowest, x, axes, options);                               \
  }                                                                                        \
  Array nanmax(const Array& x, const Axes& axes, const ReduceOptions& options) {           \
    return extreme("nanmax", End::highest, x, axes, options);                              \
  }                                                                                        \
  Array nanargmin(const Array& x, std::optional<int> axis, const ReduceOptions& options) { \
    return extreme_position(End::lowest, x, axis, options);                                \
  }                                                                                        \
  Array nanargmax(const Array& x, std::optional<int> axis, const ReduceOptions& options) { \
    return extreme_position(End::highest, x, axis, options);                               \
  }
HEARTH_NAN_REDUCTIONS(DNDarray)
HEARTH_NAN_REDUCTIONS(Tensor)
#undef HEARTH_NAN_REDUCTIONS

}  // namespace hearth
