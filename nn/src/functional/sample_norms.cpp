// The normalisations that take each sample by itself.

#include <hearth/core/dtype_functions.hpp>
#include <hearth/nn/normalization.hpp>

#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "functional/fused.hpp"
#include "functional/normalize.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

AxisMask axes_from(int first, const Tensor& x) {
  AxisMask axes = 0;
  for (int axis = first; axis < x.ndim(); ++axis) axes |= AxisMask{1} << axis;
  return axes;
}

AxisMask last_axes(const char* op, const Tensor& x, const Shape& shape) {
  if (shape.empty() || shape.size() > x.ndim() ||
      !std::equal(shape.begin(), shape.end(), x.shape().end() - shape.size())) {
    fail<ValueError>("{}: an input of shape {} does not end in the normalized shape {}", op,
                     x.shape(), shape);
  }
  return axes_from(x.ndim() - shape.size(), x);
}

Tensor standardize(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                   AxisMask axes, AxisMask parameter_axes, double eps, DType result) {
  const Spread spread = spread_over(x, axes);
  return normalize(x, weight, bias,
                   {op, axes, parameter_axes, spread.mean, spread.squared_deviations / spread.count,
                    eps, result});
}

DType result_dtype(const Tensor& x, bool autocast_result) {
  return autocast_result ? lowered_dtype(x) : ranged_dtype(x.dtype());
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                  const Tensor& bias, double eps, bool autocast_result) {
  const DType result = result_dtype(x, autocast_result);
  const AxisMask axes = last_axes("layer_norm", x, normalized_shape);
  check_normalized("layer_norm", x, {weight, bias}, normalized_shape, eps);
  Tensor fused =
      fused_row_norm("layer_norm", x, product(normalized_shape), weight, bias, eps, true, result);
  if (fused.defined()) return fused;
  return standardize("layer_norm", x, weight, bias, axes, axes, eps, result);
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                std::optional<double> eps, bool autocast_result) {
  const DType result = result_dtype(x, autocast_result);
  const AxisMask axes = last_axes("rms_norm", x, normalized_shape);
  check_normalized("rms_norm", x, {weight}, normalized_shape, eps.value_or(0));
  const double floor = eps.value_or(finfo(compute_dtype(x.dtype())).eps);
  Tensor fused =
      fused_row_norm("rms_norm", x, product(normalized_shape), weight, {}, floor, false, result);
  if (fused.defined()) return fused;
  const Spread spread = spread_over(x, axes);
  const auto mean_square = [&](Expr mean, Expr rest) { return mean * mean + rest / spread.count; };
  return normalize(x, weight, {},
                   {"rms_norm", axes, axes, Tensor(),
                    fuse(mean_square, spread.mean, spread.squared_deviations), floor, result});
}

Tensor group_norm(const Tensor& x, Index num_groups, const Tensor& weight, const Tensor& bias,
                  double eps) {
  const Index channels = checked_channels("group_norm", x);
  check_channel_groups("group_norm", channels, num_groups);
  check_normalized("group_norm", x, {weight, bias}, {channels}, eps);
  Shape shape = x.shape();
  shape[1] = channels / num_groups;
  shape.insert_at(1, num_groups);
  const Tensor grouped = x.reshape(shape);
  constexpr AxisMask group_and_channel = 0b110;
  return standardize("group_norm", grouped, weight, bias, axes_from(2, grouped), group_and_channel,
                     eps, ranged_dtype(x.dtype()))
      .reshape(x.shape());
}

}  // namespace hearth::nn::functional
