// The public transforms: each checks its options, and becomes a list of steps and a factor.

#include <cmath>
#include <hearth/core/fft.hpp>

#include "array/axes.hpp"
#include "array/capacity.hpp"
#include "array/finite.hpp"
#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "fft/schedule.hpp"

namespace hearth::fft {
namespace {

using namespace detail;
using fourier::Step;

struct Variant {
  Transform last;  ///< Along the last of the axes. The others are complex, in the same direction.
  /// Whether the complex side is conjugated, which turns the direction of a real transform round.
  bool conjugates = false;

  bool is_inverse() const { return (direction_of(last) == Transform::backward) != conjugates; }
};

constexpr Variant plain{Transform::forward};
constexpr Variant inverse{Transform::backward};
constexpr Variant of_reals{Transform::from_real};
constexpr Variant inverse_of_reals{Transform::to_real};
constexpr Variant hermitian{Transform::to_real, true};
constexpr Variant inverse_hermitian{Transform::from_real, true};

Step checked_step(const char* op, const DNDarray& x, Transform kind, Index named_axis,
                  std::optional<Index> points) {
  const int axis = checked_axis(op, named_axis, x.ndim());
  if (points && *points < 1) fail<ValueError>("{}: expected 1 point or more, got {}", op, *points);
  const Index extent = x.shape(axis);
  const Index length = points.value_or(kind == Transform::to_real ? 2 * (extent - 1) : extent);
  if (length < 1) {
    fail<ValueError>("{}: axis {} of shape {} gives no points; say how many are wanted", op, axis,
                     x.shape());
  }
  return {kind, axis, length};
}

Shape last_axes(int count) {
  Shape axes;
  for (int axis = -count; axis < 0; ++axis) axes.push_back(axis);
  return axes;
}

double factor_of(Variant variant, const std::vector<Step>& steps, Norm norm) {
  double points = 1;
  for (const Step& step : steps) points *= static_cast<double>(step.length);
  if (norm == Norm::ortho) return 1 / std::sqrt(points);
  return (norm == Norm::backward) == variant.is_inverse() ? 1 / points : 1;
}

DNDarray compute(const char* op, Variant variant, DNDarray x, const std::vector<Step>& steps,
                 Norm norm, const Partition& target, DType dtype) {
  if (x.size() == 0) {
    const Shape shard = target.local_shape(x.comm().rank());
    return {Tensor::zeros(shard, {dtype, x.device()}), target, x.comm()};
  }
  if (steps.empty()) return x.dtype() == dtype ? x.copy() : x.astype(dtype);
  for (const Step& step : steps) {
    if (x.shape(step.axis) <= step.in_extent()) continue;
    x = index_axis(x, step.axis, Slice{0, step.in_extent()});
  }
  if (variant.conjugates && is_complex(x.dtype())) x = conj(x);
  x = fourier::run_steps(op, std::move(x), steps, target);

  const double factor = factor_of(variant, steps, norm);
  if (variant.conjugates && is_complex(dtype)) {
    return fuse([factor](Expr y) { return conj(y) * factor; }, std::move(x));
  }
  if (factor != 1) x *= factor;
  return x;
}

DNDarray transform(const char* op, Variant variant, const DNDarray& x,
                   const std::vector<Step>& steps, Norm norm) {
  if (variant.last == Transform::from_real && is_complex(x.dtype())) {
    fail<TypeError>(
        "{}: expected a real array, got {}; take its real part, or use a complex transform", op,
        x.dtype());
  }
  const DType spectrum = fourier::spectrum_dtype(x.dtype());
  const DType dtype = variant.last == Transform::to_real ? real_dtype(spectrum) : spectrum;
  const bool is_tracked = needs_recording(x.local()) && carries_gradient(op, dtype);

  Shape shape = x.shape();
  std::optional<int> moved;
  for (const Step& step : steps) {
    shape[step.axis] = step.out_extent();
    if (step.axis == x.split()) moved = step.axis;
  }
  const Partition target = partition_along(op, x, shape, moved);
  check_capacity(op, target, dtype, x);
  backend_of(x.local()).fourier().require(op);

  DNDarray result = [&] {
    const PlainArithmetic scope;
    return compute(op, variant, {x.local().detach(), x.partition(), x.comm()}, steps, norm, target,
                   dtype);
  }();
  if (!is_tracked) return result;
  return {without_derivative(op, "Fourier transforms have no derivative; detach() the operand",
                             result.local(), {&x.local(), 1}),
          target, x.comm()};
}

DNDarray along_one(const char* op, Variant variant, const DNDarray& x, const AxisOptions& options) {
  return transform(op, variant, x, {checked_step(op, x, variant.last, options.axis, options.n)},
                   options.norm);
}

DNDarray along_many(const char* op, Variant variant, const DNDarray& x,
                    const AxesOptions& options) {
  const Shape& s = options.s;
  const Shape axes =
      options.axes.is_all() ? last_axes(s.empty() ? x.ndim() : s.size()) : options.axes.list();
  if (!s.empty() && s.size() != axes.size()) {
    fail<ValueError>("{}: s is {}, but needs one entry for each of the axes {}", op, s, axes);
  }
  if (axes.empty() && has_real_side(variant.last)) {
    fail<ValueError>("{}: expected at least one axis to transform", op);
  }
  checked_axes(op, Axes(axes), x.ndim());
  std::vector<Step> steps;
  for (int k = 0; k < axes.size(); ++k) {
    const Transform kind = k + 1 == axes.size() ? variant.last : direction_of(variant.last);
    const bool is_given = !s.empty() && s[k] != -1;
    steps.push_back(
        checked_step(op, x, kind, axes[k], is_given ? std::optional(s[k]) : std::nullopt));
  }
  return transform(op, variant, x, steps, options.norm);
}

DNDarray along_two(const char* op, Variant variant, const DNDarray& x, AxesOptions options) {
  if (options.axes.is_all()) options.axes = {-2, -1};
  return along_many(op, variant, x, options);
}

}  // namespace

#define HEARTH_DEFINE_TRANSFORMS(name, variant)                     \
  DNDarray name(const DNDarray& x, const AxisOptions& options) {    \
    return along_one(#name, variant, x, options);                   \
  }                                                                 \
  DNDarray name##2(const DNDarray& x, const AxesOptions& options) { \
    return along_two(#name "2", variant, x, options);               \
  }                                                                 \
  DNDarray name##n(const DNDarray& x, const AxesOptions& options) { \
    return along_many(#name "n", variant, x, options);              \
  }
HEARTH_DEFINE_TRANSFORMS(fft, plain)
HEARTH_DEFINE_TRANSFORMS(ifft, inverse)
HEARTH_DEFINE_TRANSFORMS(rfft, of_reals)
HEARTH_DEFINE_TRANSFORMS(irfft, inverse_of_reals)
HEARTH_DEFINE_TRANSFORMS(hfft, hermitian)
HEARTH_DEFINE_TRANSFORMS(ihfft, inverse_hermitian)
#undef HEARTH_DEFINE_TRANSFORMS

}  // namespace hearth::fft
