#include <hearth/nn/activations.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "functional/checks.hpp"
#include "functional/formulas.hpp"
#include "tensor/reduce.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

using Curve = std::function<Expr(Expr)>;

/// One pass each way, which saves only `x`. The slope is written out because a traced one is
/// longer, and is NaN where the branch that `where` drops overflows.
Tensor activate(const char* op, const Tensor& x, const Curve& value, const Curve& slope) {
  check_floating(op, x);
  const auto apply = [value](const Tensor& input) {
    return fuse([&](Expr v) { return value(widened(v)).astype(v.dtype()); }, input.detach());
  };
  Tensor y = apply(x);
  if (!needs_recording(x)) return y;
  const SavedTensor saved(x);
  // A sharded parameter is there only while its own rule runs.
  const auto recipe =
      impl(x).storage->loan ? nullptr : offer_recipe(y, [=] { return apply(saved.get(op)); });
  record(op, y, {x}, [saved, recipe, slope](BackwardContext& context) {
    const auto chain = [&](Expr v, Expr dy) { return (slope(widened(v)) * dy).astype(v.dtype()); };
    context.set_gradient(0, fuse(chain, context.saved(saved), std::move(context.gradient)));
  });
  return y;
}

struct Normal {
  explicit Normal(Expr x) : bell(exp(x * x * -0.5)) {
    const Expr tail = bell * scaled_normal_tail(abs(x), x.dtype());
    below = where(x < 0, tail, 1 - tail);
  }

  Expr bell;
  Expr below;
};

// (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel.
constexpr double gelu_linear = 4 * normal_peak;
constexpr double gelu_cubic = 0.044715 * gelu_linear;

Expr gelu_gate(Expr x) { return sigmoid(x * (x * x * gelu_cubic + gelu_linear)); }

Tensor sum_along(const Tensor& x, AxisMask axis) {
  return reduce("softmax", ReduceKind::sum, x, axis, compute_dtype(x.dtype())).value;
}

/// What both softmaxes start from. Taking off the largest value keeps `exp` finite.
struct Exponentials {
  Exponentials(const char* op, const Tensor& x, int dim) {
    check_floating(op, x);
    axis = AxisMask{1} << checked_axis(op, dim, x.ndim());
    largest = reduce(op, ReduceKind::max, x, axis, x.dtype()).value;
    values = fuse([](Expr v, Expr top) { return exp(widened(v) - top); }, x.detach(), largest);
    total = sum_along(values, axis);
  }

  AxisMask axis;
  Tensor largest, values, total;
};

}  // namespace

Tensor gelu(const Tensor& x, Approximate approximate) {
  if (approximate == Approximate::tanh) {
    return activate(
        "gelu", x, [](Expr v) { return v * gelu_gate(v); },
        [](Expr v) {
          const Expr gate = gelu_gate(v);
          return gate + gate * (1 - gate) * v * (v * v * (3 * gelu_cubic) + gelu_linear);
        });
  }
  return activate(
      "gelu", x, [](Expr v) { return v * Normal(v).below; },
      [](Expr v) {
        const Normal normal(v);
        return normal.below + v * normal.bell * normal_peak;
      });
}

Tensor silu(const Tensor& x) {
  return activate(
      "silu", x, [](Expr v) { return v * sigmoid(v); },
      [](Expr v) {
        const Expr gate = sigmoid(v);
        return gate * (1 + v * (1 - gate));
      });
}

Tensor mish(const Tensor& x) {
  return activate(
      "mish", x, [](Expr v) { return v * tanh(log1p_exp(v)); },
      [](Expr v) {
        const Expr gate = tanh(log1p_exp(v));
        return gate + v * sigmoid(v) * (1 - gate * gate);
      });
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  return activate(
      "leaky_relu", x, [=](Expr v) { return where(v > 0, v, v * negative_slope); },
      [=](Expr v) { return where(v > 0, (v > 0).astype(v.dtype()), negative_slope); });
}

Tensor elu(const Tensor& x, double alpha) {
  return activate(
      "elu", x, [=](Expr v) { return where(v > 0, v, expm1(v) * alpha); },
      [=](Expr v) { return where(v > 0, 1, exp(v) * alpha); });
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  if (beta == 0) fail<ValueError>("softplus: beta must not be 0");
  return activate(
      "softplus", x,
      [=](Expr v) { return where(v * beta > threshold, v, log1p_exp(v * beta) / beta); },
      [=](Expr v) { return where(v * beta > threshold, 1, sigmoid(v * beta)); });
}

Tensor hardtanh(const Tensor& x, double min_val, double max_val) {
  if (min_val > max_val) {
    fail<ValueError>("hardtanh: min_val {} is above max_val {}", min_val, max_val);
  }
  return activate(
      "hardtanh", x, [=](Expr v) { return minimum(maximum(v, min_val), max_val); },
      [=](Expr v) { return ((v > min_val) & (v < max_val)).astype(v.dtype()); });
}

Tensor relu6(const Tensor& x) { return hardtanh(x, 0, 6); }

Tensor softmax(const Tensor& x, int dim) {
  Exponentials terms("softmax", x, dim);
  Tensor y =
      fuse([&](Expr term, Expr total) { return (term / total).astype(ranged_dtype(x.dtype())); },
           std::move(terms.values), terms.total);
  if (!needs_recording(x)) return y;
  record("softmax", y, {x},
         [saved = SavedTensor(y), axis = terms.axis, dtype = x.dtype()](BackwardContext& context) {
           const Tensor shares = context.saved(saved);
           const Tensor mean = sum_along(
               fuse([](Expr p, Expr dy) { return widened(p) * dy; }, shares, context.gradient),
               axis);
           const auto slope = [&](Expr p, Expr dy, Expr m) { return (p * (dy - m)).astype(dtype); };
           context.set_gradient(0, fuse(slope, shares, std::move(context.gradient), mean));
         });
  return y;
}

Tensor log_softmax(const Tensor& x, int dim) {
  Exponentials terms("log_softmax", x, dim);
  terms.values = {};
  const auto shift = [](Expr v, Expr top, Expr rest) {
    return (widened(v) - top - rest).astype(ranged_dtype(v.dtype()));
  };
  Tensor y = fuse(shift, x.detach(), terms.largest, log(terms.total));
  if (!needs_recording(x)) return y;
  record("log_softmax", y, {x},
         [saved = SavedTensor(y), axis = terms.axis, dtype = x.dtype()](BackwardContext& context) {
           const Tensor total = sum_along(context.gradient, axis);
           const auto slope = [&](Expr log_p, Expr dy, Expr all) {
             return (dy - exp(widened(log_p)) * all).astype(dtype);
           };
           context.set_gradient(
               0, fuse(slope, context.saved(saved), std::move(context.gradient), total));
         });
  return y;
}

}  // namespace hearth::nn::functional
