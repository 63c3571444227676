#include "functional/normalize.hpp"

#include <cmath>
#include <hearth/core/tensor_functions.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "functional/checks.hpp"
#include "functional/formulas.hpp"

namespace hearth::detail {
namespace {

/// `fuse` takes no undefined tensor. One that the formula leaves unread costs nothing.
const Tensor& or_else(const Tensor& x, const Tensor& unread) { return x.defined() ? x : unread; }

Tensor viewed_as(const Tensor& x, const Shape& shape) {
  return x.defined() ? x.detach().reshape(shape) : x;
}

// With z the standardised input and g = dy * weight,
//   dx = (g - mean(g) - z * mean(g * z)) / deviation.
struct NormalizeBackward {
  void operator()(BackwardContext& context) const {
    const Tensor x = context.saved(saved_x);
    const Tensor weight = saved_weight ? context.saved(*saved_weight) : Tensor();
    const Tensor& dy = context.gradient;
    const bool through_statistics = context.needs(0) && axes != 0;

    // One pass over the axes that both have serves the parameters' gradients and the means.
    const AxisMask first = ~parameter_axes & (axes != 0 ? axes : ~AxisMask{0});
    Tensor of_dy;
    Tensor of_product;
    if (context.needs(2) || (through_statistics && mean.defined())) of_dy = sum_over(dy, first);
    if (context.needs(1) || through_statistics) {
      const auto product = [&](Expr v, Expr g, Expr m, Expr r) { return standard(v, m, r) * g; };
      of_product = sum_over(fuse(product, x, dy, or_else(mean, scale), scale), first);
    }
    for (const int input : {1, 2}) {
      if (!context.needs(input)) continue;
      const Tensor total = sum_over(input == 1 ? of_product : of_dy, ~parameter_axes);
      context.set_gradient(input, total.reshape(parameter_shape));
    }
    if (!context.needs(0)) return;

    Tensor shift = scale;
    Tensor tilt = scale;
    if (through_statistics) {
      tilt = weighted_sum(std::move(of_product), weight);
      if (mean.defined()) shift = weighted_sum(std::move(of_dy), weight);
      if (average_over_ranks) {
        const Tensor means = average_over_ranks(stack({shift, tilt}));
        shift = means[0];
        tilt = means[1];
      } else {
        const Index count = reduced_count(x.shape(), axes);
        tilt = widened(tilt) / count;
        if (mean.defined()) shift = widened(shift) / count;
      }
    }
    const auto slope = [&](Expr v, Expr g, Expr w, Expr m, Expr r, Expr a, Expr b) {
      Expr total = weight.defined() ? widened(g) * w : widened(g);
      if (through_statistics && mean.defined()) total = total - a;
      if (through_statistics) total = total - standard(v, m, r) * b;
      return (total * r).astype(v.dtype());
    };
    context.set_gradient(0, fuse(slope, x, std::move(context.gradient), or_else(weight, scale),
                                 or_else(mean, scale), scale, shift, tilt));
  }

  Expr standard(Expr x, Expr middle, Expr factor) const {
    return (mean.defined() ? x - middle : x) * factor;
  }

  Tensor weighted_sum(Tensor terms, const Tensor& weight) const {
    if (!weight.defined()) return sum_over(terms, axes);
    return sum_over(fuse([](Expr t, Expr w) { return widened(t) * w; }, std::move(terms), weight),
                    axes);
  }

  AxisMask axes, parameter_axes;
  Tensor mean, scale;
  std::function<Tensor(const Tensor&)> average_over_ranks;
  Shape parameter_shape = {};
  SavedTensor saved_x = {};
  std::optional<SavedTensor> saved_weight = {};
};

}  // namespace

Tensor normalize(const Tensor& x, const Tensor& weight, const Tensor& bias,
                 const Normalization& how) {
  const DType wide = compute_dtype(x.dtype());
  const auto inverse = [&](Expr variance) {
    return rsqrt(widened(variance) + how.eps).astype(wide);
  };
  // Always a copy, since a running mean may change before the backward pass.
  const Tensor mean =
      how.mean.defined() ? fuse([&](Expr m) { return m.astype(wide); }, how.mean) : Tensor();
  NormalizeBackward rule{how.axes, how.parameter_axes, mean, fuse(inverse, how.variance),
                         how.average_over_ranks};

  const Shape along = reduced_shape(x.shape(), ~how.parameter_axes, true);
  const Tensor gain = viewed_as(weight, along);
  const auto formula = [&](Expr v, Expr m, Expr r, Expr w, Expr b) {
    Expr y = rule.standard(v, m, r);
    if (weight.defined()) y = y * w;
    return (bias.defined() ? y + b : y).astype(how.dtype);
  };
  Tensor y = fuse(formula, x.detach(), or_else(mean, rule.scale), rule.scale,
                  or_else(gain, rule.scale), or_else(viewed_as(bias, along), rule.scale));
  if (!needs_recording(x, weight, bias)) return y;
  rule.parameter_shape = or_else(weight, or_else(bias, x)).shape();
  rule.saved_x = SavedTensor(x);
  if (gain.defined()) rule.saved_weight = SavedTensor(gain);
  record(how.op, y, {x, weight, bias}, std::move(rule));
  return y;
}

void check_normalized(const char* op, const Tensor& x, std::initializer_list<Tensor> parameters,
                      const Shape& shape, double eps) {
  check_floating(op, x);
  if (std::isnan(eps) || eps < 0) fail<ValueError>("{}: eps must be at least 0, not {}", op, eps);
  for (const Tensor& parameter : parameters) {
    if (!parameter.defined()) continue;
    check_same_device(op, x, parameter);
    if (compute_dtype(parameter.dtype()) != compute_dtype(x.dtype())) {
      fail<TypeError>("{}: the input is {} and a parameter {}; convert one of them", op, x.dtype(),
                      parameter.dtype());
    }
    if (parameter.shape() != shape) {
      fail<ValueError>("{}: an input of shape {} needs parameters of shape {}, not {}", op,
                       x.shape(), shape, parameter.shape());
    }
  }
}

Index checked_channels(const char* op, const Tensor& x) {
  if (x.ndim() < 2) fail<ValueError>("{}: expected shape (N, C, ...), got {}", op, x.shape());
  return x.shape(1);
}

}  // namespace hearth::detail
