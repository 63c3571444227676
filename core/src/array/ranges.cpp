// Arrays whose elements are a function of their global position.

#include <cmath>
#include <complex>

#include "array/factory.hpp"
#include "base/check.hpp"

namespace hearth {
namespace {

using detail::fail;

/// Holds the difference of any two int64 or uint64.
__extension__ using WideInteger = __int128;

constexpr Index max_count = Index{1} << 58;

DNDarray from_positions(const char* op, const Shape& shape, const ArrayOptions& options,
                        DType dtype, const std::function<Expr(Expr)>& function,
                        const Shape& strides = {1}) {
  if (options.is_split) {
    fail<ValueError>("{}: its arguments describe the whole array; use split, not is_split", op);
  }
  DNDarray result = detail::allocate(op, shape, options, dtype);
  detail::generate(result, {strides}, function);
  return result;
}

bool is_whole(const Scalar& value) { return value.dtype() == bool_ || is_integer(value.dtype()); }

WideInteger widened(const Scalar& value) {
  if (value.dtype() == uint64) return value.to<std::uint64_t>();
  return value.to<Index>();
}

[[noreturn]] void fail_length(const Scalar& start, const Scalar& stop, const Scalar& step) {
  fail<ValueError>("arange: from {} to {} in steps of {} gives no length that an array can have",
                   start, stop, step);
}

DNDarray integer_range(const Scalar& start, const Scalar& stop, const Scalar& step,
                       const ArrayOptions& options) {
  const WideInteger first = widened(start);
  const WideInteger stride = widened(step);
  const WideInteger count =
      std::max<WideInteger>((widened(stop) - first + stride - (stride > 0 ? 1 : -1)) / stride, 0);
  if (count >= max_count) fail_length(start, stop, step);
  const WideInteger last = first + (count - 1) * stride;
  if (const DType dtype = options.dtype.value_or(int64); count > 0 && is_integer(dtype)) {
    detail::check_fits("arange", start, dtype);
    detail::check_fits(
        "arange", last < 0 ? Scalar(static_cast<Index>(last)) : static_cast<std::uint64_t>(last),
        dtype);
  }
  // Unsigned arithmetic wraps, so the values are exact even where a product overflows.
  const DType exact = first < 0 || last < 0 ? int64 : uint64;
  return from_positions("arange", {static_cast<Index>(count)}, options, int64, [&](Expr position) {
    const Expr travelled = position.astype(uint64) * static_cast<std::uint64_t>(stride);
    return (travelled + static_cast<std::uint64_t>(first)).astype(exact);
  });
}

template <class T>
DNDarray spaced(T first, T last, Index count, bool endpoint, const ArrayOptions& options) {
  const Index steps = endpoint ? count - 1 : count;
  const auto divisor = static_cast<double>(std::max<Index>(steps, 1));
  const T span = last - first;
  const T step = std::isfinite(std::abs(span)) ? span / divisor : last / divisor - first / divisor;
  return from_positions("linspace", {count}, options, Scalar(first).default_dtype(),
                        [&](Expr position) {
                          const Expr value = position.astype(dtype_of<T>) * step + first;
                          return steps > 0 ? where(position == steps, last, value) : value;
                        });
}

}  // namespace

DNDarray arange(const Scalar& stop, const ArrayOptions& options) {
  return arange(0, stop, 1, options);
}

DNDarray arange(const Scalar& start, const Scalar& stop, const ArrayOptions& options) {
  return arange(start, stop, 1, options);
}

DNDarray arange(const Scalar& start, const Scalar& stop, const Scalar& step,
                const ArrayOptions& options) {
  if (is_complex(start.dtype()) || is_complex(stop.dtype()) || is_complex(step.dtype())) {
    fail<TypeError>("arange: complex numbers have no order; use linspace");
  }
  const auto first = start.to<double>();
  const auto stride = step.to<double>();
  if (stride == 0) fail<ValueError>("arange: the step cannot be 0");
  if (is_whole(start) && is_whole(stop) && is_whole(step)) {
    return integer_range(start, stop, step, options);
  }
  const double count = std::ceil((stop.to<double>() - first) / stride);
  if (std::isnan(count) || count >= static_cast<double>(max_count) || !std::isfinite(stride)) {
    fail_length(start, stop, step);
  }
  return from_positions("arange", {static_cast<Index>(std::max(count, 0.0))}, options, float32,
                        [&](Expr position) { return position.astype(float64) * stride + first; });
}

DNDarray linspace(const Scalar& start, const Scalar& stop, Index count,
                  const ArrayOptions& options) {
  return linspace(start, stop, count, true, options);
}

DNDarray linspace(const Scalar& start, const Scalar& stop, Index count, bool endpoint,
                  const ArrayOptions& options) {
  if (count < 0) fail<ValueError>("linspace: the count cannot be negative, got {}", count);
  if (is_complex(start.dtype()) || is_complex(stop.dtype())) {
    using Complex = std::complex<double>;
    return spaced(start.to<Complex>(), stop.to<Complex>(), count, endpoint, options);
  }
  return spaced(start.to<double>(), stop.to<double>(), count, endpoint, options);
}

DNDarray eye(Index size, const ArrayOptions& options) { return eye(size, size, options); }

DNDarray eye(Index rows, Index columns, const ArrayOptions& options) {
  return eye(rows, columns, 0, options);
}

DNDarray eye(Index rows, Index columns, Index offset, const ArrayOptions& options) {
  // With these strides an element's position is its column less its row.
  return from_positions("eye", {rows, columns}, options, float32,
                        [offset](Expr distance) { return distance == offset; }, {-1, 1});
}

}  // namespace hearth
