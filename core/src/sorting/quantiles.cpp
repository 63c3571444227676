#include <cmath>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/quantiles.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "array/gradients.hpp"
#include "base/check.hpp"
#include "sorting/select.hpp"
#include "sorting/sort.hpp"

namespace hearth {
namespace {

using detail::AxisMask;
using detail::fail;

enum class Nans : std::uint8_t { spoil, left_out };

struct Request {
  const char* op;
  double full_scale;
  Nans nans;
};

constexpr bool blends(QuantileMethod method) {
  return method == QuantileMethod::linear || method == QuantileMethod::midpoint;
}

/// A row of fractions.
Tensor checked_levels(const Request& request, const Levels& levels, Device device) {
  std::vector<double> fractions;
  for (const double level : levels.values()) {
    if (!(level >= 0 && level <= request.full_scale)) {
      fail<ValueError>("{}: a level must be from 0 to {}, got {}", request.op, request.full_scale,
                       level);
    }
    fractions.push_back(level / request.full_scale);
  }
  return Tensor::from_vector(fractions, Shape{1, std::ssize(fractions)}, {float64, device});
}

Partition result_partition(const DNDarray& x, AxisMask axes, const Levels& levels, bool keepdims) {
  Shape shape;
  if (levels.is_list()) shape.push_back(std::ssize(levels.values()));
  std::optional<int> split;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!detail::has_axis(axes, axis)) {
      if (axis == x.split()) split = shape.size();
      shape.push_back(x.shape(axis));
    } else if (keepdims) {
      shape.push_back(1);
    }
  }
  return split ? x.partition().same_cut(shape, *split) : Partition(shape);
}

/// Exact at either end and between equal elements, even if they are infinite.
Expr blend(Expr below, Expr above, Expr share) {
  const Expr a = below.astype(float64);
  const Expr b = above.astype(float64);
  const Expr gap = b - a;
  const Expr from_nearer = where(share < 0.5, a + gap * share, b - gap * (1 - share));
  const Expr between =
      where(isfinite(gap) & (share != 0.5), from_nearer, a * (1 - share) + b * share);
  return where((share == 0) | (a == b), a, between);
}

/// The int64 places in a sorted line that are needed for each fractional position.
Tensor places_for(const Tensor& positions, QuantileMethod method) {
  switch (method) {
    case QuantileMethod::lower: return floor(positions).astype(int64);
    case QuantileMethod::higher: return ceil(positions).astype(int64);
    case QuantileMethod::nearest: return round(positions).astype(int64);
    default: return concat({floor(positions), ceil(positions)}, 1).astype(int64);
  }
}

Tensor elements_at(const DNDarray& x, AxisMask axes, const Tensor& places) {
  const detail::KeyCoding coding{.lossless = true};
  Tensor keys = x.split() && detail::has_axis(axes, *x.split())
                    ? detail::select_across(detail::shared_key_matrix(x, axes, coding), places)
                    : detail::select_within(detail::key_matrix(x.local(), axes, coding), places);
  return detail::from_keys(std::move(keys), x.dtype(), coding);
}

/// Records the result of `elements_at`. The elements that equal one that was found share its
/// gradient.
void record_found(const char* op, const Tensor& found, const DNDarray& x, const Axes& axes,
                  AxisMask mask) {
  const auto comm =
      x.split() && detail::has_axis(mask, *x.split()) ? std::optional(x.comm()) : std::nullopt;
  const auto rule = [comm, axes, kept = detail::reduced_shape(x.lshape(), mask, true),
                     saved_x = detail::SavedTensor(x.local()),
                     saved_found = detail::SavedTensor(found)](detail::BackwardContext& context) {
    const Tensor values = context.saved(saved_x);
    const Tensor total = context.allocate_gradient(0).zero_();
    for (Index k = 0; k < context.gradient.shape(1); ++k) {
      const auto column = [&](const Tensor& matrix) {
        return matrix.narrow(1, k, 1).reshape(kept);
      };
      const Tensor chosen = values == column(context.saved(saved_found));
      const Tensor count = sum(chosen, axes, {.keepdims = true});
      if (comm) comm->allreduce(count);
      total += where(chosen, column(context.gradient) / count, 0);
    }
    context.set_gradient(0, total);
  };
  detail::record_together(op, comm, {&found, 1}, {&x.local(), 1}, rule);
}

/// A row for each line, and a column for each of the `fractions`. No line is empty.
Tensor quantile_matrix(const Request& request, const DNDarray& x, const Axes& axes, AxisMask mask,
                       const Tensor& fractions, QuantileMethod method) {
  const Index length = detail::reduced_count(x.shape(), mask);
  // NaN sorts last, so the numbers of a line are its first places.
  const Tensor numbers = is_floating(x.dtype()) ? length - sum(isnan(x), axes).local() : Tensor();
  const Index lines = detail::Lines(x.ndim(), mask).matrix_shape(x.lshape())[0];
  const Tensor counts = numbers.defined() ? numbers.reshape({lines, 1})
                                          : Tensor::full({lines, 1}, length, {int64, x.device()});
  const Tensor positions =
      fuse([](Expr count, Expr fraction) { return maximum(count - 1, 0) * fraction; }, counts,
           fractions);
  Tensor found = elements_at(x, mask, places_for(positions, method));
  if (detail::needs_recording(x.local())) record_found(request.op, found, x, axes, mask);
  if (blends(method)) {
    const Index levels = fractions.size();
    const auto between = [&](Expr below, Expr above, Expr position) {
      const Expr share = position - floor(position);
      return blend(below, above, method == QuantileMethod::midpoint ? ceil(share) * 0.5 : share);
    };
    found = fuse(between, found.narrow(1, 0, levels), found.narrow(1, levels, levels), positions);
  }
  if (!numbers.defined() || request.nans == Nans::left_out) return found;
  return fuse([&](Expr count, Expr value) { return where(count < length, NAN, value); }, counts,
              found);
}

DNDarray quantiles(const Request& request, const DNDarray& x, const Levels& levels,
                   const Axes& axes, const QuantileOptions& options) {
  detail::check_ordered(request.op, x.dtype());
  const AxisMask mask = detail::checked_axes(request.op, axes, x.ndim());
  const Tensor fractions = checked_levels(request, levels, x.device());
  const Partition cut = result_partition(x, mask, levels, options.keepdims);
  const Shape shard = cut.local_shape(x.comm().rank());
  const DType dtype = blends(options.method) && !is_floating(x.dtype()) ? float64 : x.dtype();
  if (x.size() > 0 && fractions.size() > 0) {
    const Tensor matrix = quantile_matrix(request, x, axes, mask, fractions, options.method);
    return {matrix.astype(dtype).transpose(0, 1).contiguous().reshape(shard), cut, x.comm()};
  }
  Tensor result;
  if (is_floating(dtype)) {
    result = Tensor::full(shard, NAN, {dtype, x.device()});
  } else if (detail::product(cut.shape()) == 0) {
    result = Tensor::empty(shard, {dtype, x.device()});
  } else {
    fail<ValueError>("{}: shape {} has no elements to choose from, and {} has no NaN", request.op,
                     x.shape(), dtype);
  }
  return {detail::not_differentiable(request.op, result, x.local()), cut, x.comm()};
}

}  // namespace

DNDarray median(const DNDarray& x, const Axes& axes, const ReduceOptions& options) {
  return quantiles({"median", 1, Nans::spoil}, x, 0.5, axes, {.keepdims = options.keepdims});
}

DNDarray nanmedian(const DNDarray& x, const Axes& axes, const ReduceOptions& options) {
  return quantiles({"nanmedian", 1, Nans::left_out}, x, 0.5, axes, {.keepdims = options.keepdims});
}

DNDarray quantile(const DNDarray& x, const Levels& levels, const Axes& axes,
                  const QuantileOptions& options) {
  return quantiles({"quantile", 1, Nans::spoil}, x, levels, axes, options);
}

DNDarray nanquantile(const DNDarray& x, const Levels& levels, const Axes& axes,
                     const QuantileOptions& options) {
  return quantiles({"nanquantile", 1, Nans::left_out}, x, levels, axes, options);
}

DNDarray percentile(const DNDarray& x, const Levels& levels, const Axes& axes,
                    const QuantileOptions& options) {
  return quantiles({"percentile", 100, Nans::spoil}, x, levels, axes, options);
}

DNDarray nanpercentile(const DNDarray& x, const Levels& levels, const Axes& axes,
                       const QuantileOptions& options) {
  return quantiles({"nanpercentile", 100, Nans::left_out}, x, levels, axes, options);
}

}  // namespace hearth
