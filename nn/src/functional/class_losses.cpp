// The losses that take a label for each row of scores.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/losses.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "functional/fused.hpp"
#include "sorting/lines.hpp"
#include "tensor/take.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

/// [rows, classes] scores, and [rows] labels as int64.
struct Rows {
  Tensor scores, labels;

  /// With scores of at least float32, as all but the fused kernel take them.
  Rows wide() const { return {widened(scores), labels}; }
};

Rows checked_rows(const char* op, const Tensor& scores, const Tensor& labels, const Tensor& weight,
                  Reduction reduction) {
  check_floating(op, scores);
  check_reduction(op, reduction);
  check_same_device(op, scores, labels);
  check_same_device(op, scores, weight);
  if (!is_integer(labels.dtype())) {
    fail<TypeError>("{}: labels are {}; convert them to an integer dtype", op, labels.dtype());
  }
  const int class_axis = scores.ndim() > 1 ? 1 : 0;
  if (scores.ndim() == 0 || scores.shape(class_axis) == 0 ||
      labels.shape() != reduced_shape(scores.shape(), AxisMask{1} << class_axis, false)) {
    fail<ValueError>(
        "{}: logits of shape {} do not fit labels of shape {}; expected (N, C) and (N,)", op,
        scores.shape(), labels.shape());
  }
  const Index classes = scores.shape(class_axis);
  if (weight.defined() && weight.shape() != Shape{classes}) {
    fail<ValueError>("{}: a weight of shape {} does not fit {} classes", op, weight.shape(),
                     classes);
  }
  if (needs_recording(weight)) {
    fail<ValueError>("{}: class weights get no gradient; detach() them", op);
  }
  if (scores.ndim() == 2) return {scores, labels.astype(int64).contiguous()};

  Shape classes_last;
  for (int axis = 0; axis < scores.ndim(); ++axis) {
    if (axis != class_axis) classes_last.push_back(axis);
  }
  classes_last.push_back(class_axis);
  return {scores.permute(classes_last).reshape({labels.size(), classes}),
          labels.astype(int64).contiguous().flatten()};
}

/// Gives the loss of rows the dtype and shape that the caller's operands ask for.
Tensor as_result(const Tensor& loss, const Tensor& scores, const Tensor& labels) {
  const bool reshapes = loss.ndim() > 0 && labels.ndim() != 1;
  return (reshapes ? loss.reshape(labels.shape()) : loss).astype(ranged_dtype(scores.dtype()));
}

Tensor column(const Tensor& x) { return x[{ellipsis, newaxis}]; }

LossReduction kernel_reduction(Reduction reduction) {
  if (reduction == Reduction::none) return LossReduction::none;
  return reduction == Reduction::mean ? LossReduction::mean : LossReduction::sum;
}

struct LossAndSlope {
  Tensor loss;
  Tensor slope;  ///< Defined if the scores are tracked.
};

/// The kernel computes the derivative along with the loss, while the softmax is at hand.
LossAndSlope run_cross_entropy(const Rows& rows, Index ignore_index, Reduction reduction) {
  const auto& [logits, labels] = rows;
  const TensorOptions like{logits.dtype(), logits.device()};
  const Tensor loss = Tensor::empty(reduction != Reduction::none ? Shape{} : labels.shape(), like);
  const Tensor slope = needs_recording(logits) ? Tensor::empty(logits.shape(), like) : Tensor();
  if (labels.size() == 0) return {loss.zero_(), slope};
  const Tensor packed = with_strides(logits, row_major_strides(logits.shape()));
  backend_of(logits).cross_entropy({logits.dtype(), packed.shape(0), packed.shape(1),
                                    packed.raw_data(), labels.data<Index>(), ignore_index,
                                    kernel_reduction(reduction), loss.raw_data(),
                                    slope.defined() ? slope.raw_data() : nullptr});
  return {loss, slope};
}

Tensor reduced_losses(const Tensor& losses, const Tensor& labels,
                      const CrossEntropyLossOptions& options) {
  if (options.reduction == Reduction::none) return losses;
  if (options.reduction == Reduction::sum) return sum(losses);
  return fuse([](Expr total, Expr count) { return total / maximum(count, 1).astype(float32); },
              sum(losses), sum(labels != options.ignore_index));
}

Tensor plain_cross_entropy(const Rows& given, const CrossEntropyLossOptions& options) {
  const Tensor losses = fused_row_losses(given.scores, given.labels, options.ignore_index);
  if (losses.defined()) return reduced_losses(losses, given.labels, options);
  const Rows rows = given.wide();
  LossAndSlope result = run_cross_entropy(rows, options.ignore_index, options.reduction);
  if (result.slope.defined()) {
    record("cross_entropy", result.loss, {rows.scores},
           [slope = result.slope](BackwardContext& context) {
             const Tensor& dy = context.gradient;
             context.set_gradient(0, slope * (dy.ndim() == 0 ? dy : column(dy)));
           });
  }
  return std::move(result.loss);
}

/// What each row and each class counts for. All are new tensors, so a backward pass may keep them.
struct Weights {
  Weights(const Rows& rows, const Tensor& weight, Index ignore_index)
      : of_classes(
            Tensor::ones({rows.scores.shape(1)}, {rows.scores.dtype(), rows.scores.device()})),
        counts(rows.labels != ignore_index),
        labels(fuse([&](Expr label) { return minimum(maximum(label, 0), of_classes.size() - 1); },
                    rows.labels)) {
    if (weight.defined()) of_classes.copy_(weight.detach());
    of_rows = where(counts, take_unchecked(of_classes, labels, 0), 0);
  }

  /// Each row's score for its label, as a column.
  Tensor pick(const Tensor& scores) const { return take_in_lines(scores.detach(), column(labels)); }
  Tensor class_numbers() const {
    return Tensor::arange(of_classes.size(), {int64, labels.device()});
  }

  Tensor reduced(const Tensor& losses, Reduction reduction) const {
    if (reduction == Reduction::none) return losses;
    if (reduction == Reduction::sum) return sum(losses);
    return fuse([](Expr total, Expr weight) { return total / where(weight == 0, 1, weight); },
                sum(losses), sum(of_rows));
  }

  Tensor of_classes;
  Tensor counts;  ///< Whether a row is not ignored.
  Tensor labels;  ///< Brought into range.
  Tensor of_rows;
};

// With the plain loss l, the label y, class weights w and s = smoothing / classes, a row's loss is
//   ((1 - smoothing) w[y] + s sum(w)) l + s sum(w (x[y] - x)).
Tensor weighted_cross_entropy(const Rows& rows, const CrossEntropyLossOptions& options) {
  const Weights weights(rows, options.weight, options.ignore_index);
  const LossAndSlope plain = run_cross_entropy(rows, options.ignore_index, Reduction::none);
  const double smoothing = options.label_smoothing;
  const Tensor spread =
      weights.of_classes * (smoothing / static_cast<double>(rows.scores.shape(1)));
  const Tensor all_spread = sum(spread);
  const Tensor factor = fuse([&](Expr own, Expr rest) { return own * (1 - smoothing) + rest; },
                             weights.of_rows, all_spread);
  Tensor losses = factor * plain.loss;
  if (smoothing > 0) {
    const auto lead = [](Expr x, Expr of_label, Expr share) { return (of_label - x) * share; };
    const Tensor leads =
        sum(fuse(lead, rows.scores.detach(), weights.pick(rows.scores), spread), 1);
    losses = where(weights.counts, losses + leads, 0);
  }
  if (plain.slope.defined()) {
    record("cross_entropy", losses, {rows.scores},
           [weights, spread, all_spread, factor, slope = plain.slope](BackwardContext& context) {
             const auto formula = [](Expr plain_slope, Expr times, Expr is, Expr label, Expr share,
                                     Expr all, Expr dy) {
               return (plain_slope * times + where(is == label, all, 0) - share) * dy;
             };
             context.set_gradient(0, fuse(formula, slope, column(factor), weights.class_numbers(),
                                          column(weights.labels), spread, all_spread,
                                          column(where(weights.counts, context.gradient, 0))));
           });
  }
  return weights.reduced(losses, options.reduction);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyLossOptions& options) {
  const double smoothing = options.label_smoothing;
  if (std::isnan(smoothing) || smoothing < 0 || smoothing > 1) {
    fail<ValueError>("cross_entropy: label_smoothing must be from 0 to 1, not {}", smoothing);
  }
  const Rows rows =
      checked_rows("cross_entropy", logits, labels, options.weight, options.reduction);
  const bool is_plain = smoothing == 0 && !options.weight.defined();
  return as_result(
      is_plain ? plain_cross_entropy(rows, options) : weighted_cross_entropy(rows.wide(), options),
      logits, labels);
}

Tensor nll_loss(const Tensor& input, const Tensor& labels, const NLLLossOptions& options) {
  const Rows rows =
      checked_rows("nll_loss", input, labels, options.weight, options.reduction).wide();
  const Weights weights(rows, options.weight, options.ignore_index);
  if (const Tensor outside = weights.counts & (weights.labels != rows.labels); any(outside)) {
    fail<IndexError>("nll_loss: label {} is out of range for {} classes",
                     rows.labels[argmax(outside).item<Index>()].item(), rows.scores.shape(1));
  }
  const Tensor losses =
      fuse([](Expr x, Expr weight, Expr counts) { return where(counts, -x * weight, 0); },
           weights.pick(rows.scores).flatten(), weights.of_rows, weights.counts);
  if (needs_recording(rows.scores)) {
    record("nll_loss", losses, {rows.scores}, [weights](BackwardContext& context) {
      const auto formula = [](Expr is, Expr label, Expr dy) { return where(is == label, -dy, 0); };
      context.set_gradient(0, fuse(formula, weights.class_numbers(), column(weights.labels),
                                   column(weights.of_rows * context.gradient)));
    });
  }
  return as_result(weights.reduced(losses, options.reduction), input, labels);
}

}  // namespace hearth::nn::functional
