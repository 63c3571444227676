// The losses that compare element with element.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/losses.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "functional/formulas.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

void check_pair(const char* op, const Tensor& input, const Tensor& target) {
  check_floating(op, input);
  check_same_device(op, input, target);
  if (input.shape() != target.shape()) {
    fail<ValueError>("{}: the input has shape {} and the target {}; reshape one of them", op,
                     input.shape(), target.shape());
  }
}

void check_weight(const char* op, const Tensor& input, const Tensor& weight) {
  check_same_device(op, input, weight);
  if (weight.defined() && !broadcasts_to(weight.shape(), input.shape())) {
    fail<ValueError>("{}: a weight of shape {} does not broadcast to the input's {}", op,
                     weight.shape(), input.shape());
  }
}

Tensor reduced(const char* op, const Tensor& losses, Reduction reduction) {
  check_reduction(op, reduction);
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum || losses.size() == 0 ? sum(losses) : mean(losses);
}

/// Weighs and reduces losses that are at least float32, and only then rounds them.
Tensor finish(const char* op, const Tensor& input, Tensor losses, Reduction reduction,
              const Tensor& weight = {}) {
  check_weight(op, input, weight);
  if (weight.defined()) losses = std::move(losses) * weight;
  return reduced(op, losses, reduction).astype(ranged_dtype(input.dtype()));
}

Tensor each_loss(const char* op, const Tensor& input, const Tensor& target,
                 const std::function<Expr(Expr, Expr)>& formula) {
  check_pair(op, input, target);
  const DType wide = compute_dtype(input.dtype());
  return fuse([&](Expr x, Expr t) { return formula(x.astype(wide), t.astype(wide)); }, input,
              target);
}

/// Quadratic up to a gap of `width`, and from there on with a slope of `width`.
Expr huber(Expr gap, double width) {
  const Expr size = abs(gap);
  return where(size < width, gap * gap / 2, (size - width / 2) * width);
}

void check_probabilities(const char* name, const Tensor& x) {
  const Tensor outside = fuse([](Expr p) { return (p < 0) | (p > 1); }, x);
  if (!any(outside)) return;
  fail<ValueError>(
      "binary_cross_entropy: the {} holds {}, which is not from 0 to 1; for logits use "
      "binary_cross_entropy_with_logits",
      name, x.flatten()[argmax(outside).item<Index>()].item());
}

// As in PyTorch, these bounds keep the loss and its slope finite at a probability of 0 or 1.
Expr bounded_log(Expr logarithm) { return maximum(logarithm, -100); }
constexpr double least_variance = 1e-12;

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossOptions& options) {
  const auto formula = [](Expr x, Expr t) { return square(x - t); };
  return finish("mse_loss", input, each_loss("mse_loss", input, target, formula),
                options.reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const L1LossOptions& options) {
  const auto formula = [](Expr x, Expr t) { return abs(x - t); };
  return finish("l1_loss", input, each_loss("l1_loss", input, target, formula), options.reduction);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      const SmoothL1LossOptions& options) {
  constexpr const char* op = "smooth_l1_loss";
  const double beta = options.beta;
  if (!std::isfinite(beta) || beta < 0) {
    fail<ValueError>("{}: beta must be finite and at least 0, not {}", op, beta);
  }
  const auto formula = [&](Expr x, Expr t) {
    return beta > 0 ? huber(x - t, beta) / beta : abs(x - t);
  };
  return finish(op, input, each_loss(op, input, target, formula), options.reduction);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options) {
  constexpr const char* op = "huber_loss";
  if (!std::isfinite(options.delta) || options.delta <= 0) {
    fail<ValueError>("{}: delta must be finite and above 0, not {}", op, options.delta);
  }
  const auto formula = [&](Expr x, Expr t) { return huber(x - t, options.delta); };
  return finish(op, input, each_loss(op, input, target, formula), options.reduction);
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BCELossOptions& options) {
  constexpr const char* op = "binary_cross_entropy";
  Tensor losses = each_loss(op, input.detach(), target.detach(), [](Expr p, Expr t) {
    return (t - 1) * bounded_log(log1p(-p)) - t * bounded_log(log(p));
  });
  check_probabilities("input", input);
  check_probabilities("target", target);
  if (needs_recording(input, target)) {
    record(op, losses, {input, target},
           [p = SavedTensor(input), t = SavedTensor(target)](BackwardContext& context) {
             const auto of_input = [](Expr narrow, Expr wanted, Expr dy) {
               const Expr x = widened(narrow);
               return dy * (x - wanted) / maximum(x * (1 - x), least_variance);
             };
             const auto of_target = [](Expr x, Expr dy) {
               return dy * (bounded_log(log1p(-widened(x))) - bounded_log(log(widened(x))));
             };
             const Tensor& dy = context.gradient;
             if (context.needs(0)) {
               context.set_gradient(0, fuse(of_input, context.saved(p), context.saved(t), dy));
             }
             if (context.needs(1)) context.set_gradient(1, fuse(of_target, context.saved(p), dy));
           });
  }
  return finish(op, input, std::move(losses), options.reduction, options.weight);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BCEWithLogitsLossOptions& options) {
  constexpr const char* op = "binary_cross_entropy_with_logits";
  check_pair(op, logits, target);
  check_weight(op, logits, options.pos_weight);
  const bool weighs = options.pos_weight.defined();
  const auto formula = [&](Expr narrow, Expr wanted, Expr pos_weight) {
    const Expr x = widened(narrow);
    const Expr t = wanted.astype(x.dtype());
    const Expr positive = weighs ? t * pos_weight : t;
    const Expr shared = log1p(exp(-abs(x)));
    return (1 - t) * (maximum(x, 0) + shared) + positive * (maximum(-x, 0) + shared);
  };
  return finish(op, logits, fuse(formula, logits, target, weighs ? options.pos_weight : target),
                options.reduction, options.weight);
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivLossOptions& options) {
  const Tensor losses = each_loss("kl_div", input, target, [&](Expr x, Expr t) {
    const Expr p = options.log_target ? exp(t) : t;
    const Expr log_p = options.log_target ? t : log(where(t == 0, 1, t));
    return p * where(p == 0, 0, log_p - x);
  });
  if (options.reduction != Reduction::batchmean) {
    return finish("kl_div", input, losses, options.reduction);
  }
  const Index batch = input.ndim() > 0 ? std::max<Index>(input.shape(0), 1) : 1;
  return (sum(losses) / batch).astype(ranged_dtype(input.dtype()));
}

}  // namespace hearth::nn::functional
