#include <hearth/core/tensor_functions.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

LossReduction kernel_reduction(Reduction reduction) {
  if (reduction == Reduction::None) return LossReduction::none;
  return reduction == Reduction::Mean ? LossReduction::mean : LossReduction::sum;
}

/// The kernel computes the derivative along with the loss, while the softmax is at hand.
Tensor cross_entropy_of_rows(const Tensor& logits, const Tensor& labels,
                             const CrossEntropyOptions& options) {
  const bool reduces = options.reduction != Reduction::None;
  const TensorOptions like{logits.dtype(), logits.device()};
  Tensor loss = Tensor::empty(reduces ? Shape{} : labels.shape(), like);
  const Tensor slope = needs_recording(logits) ? Tensor::empty(logits.shape(), like) : Tensor();
  if (labels.size() == 0) {
    loss.zero_();
  } else {
    const Tensor rows = with_strides(logits, row_major_strides(logits.shape()));
    const Tensor classes = labels.astype(int64).contiguous();
    backend_of(logits).cross_entropy({logits.dtype(), rows.shape(0), rows.shape(1), rows.raw_data(),
                                      classes.data<Index>(), options.ignore_index,
                                      kernel_reduction(options.reduction), loss.raw_data(),
                                      slope.defined() ? slope.raw_data() : nullptr});
  }
  if (slope.defined()) {
    record("cross_entropy", loss, {logits}, [slope, reduces](BackwardContext& context) {
      context.set_gradient(
          0, slope * (reduces ? context.gradient : context.gradient[{ellipsis, newaxis}]));
    });
  }
  return loss;
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossOptions& options) {
  check_floating("mse_loss", input);
  if (input.shape() != target.shape()) {
    fail<ValueError>("mse_loss: the input has shape {} and the target {}; reshape one of them",
                     input.shape(), target.shape());
  }
  Tensor squares = fuse([](Expr a, Expr b) { return square(a - b); }, input, target);
  if (options.reduction == Reduction::None) return squares;
  return options.reduction == Reduction::Sum || squares.size() == 0 ? sum(squares) : mean(squares);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options) {
  check_floating("cross_entropy", logits);
  check_same_device("cross_entropy", logits, labels);
  if (!is_integer(labels.dtype())) {
    fail<TypeError>("cross_entropy: labels are {}; convert them to an integer dtype",
                    labels.dtype());
  }
  const int class_axis = logits.ndim() > 1 ? 1 : 0;
  if (logits.ndim() == 0 || logits.shape(class_axis) == 0 ||
      labels.shape() != reduced_shape(logits.shape(), AxisMask{1} << class_axis, false)) {
    fail<ValueError>(
        "cross_entropy: logits of shape {} do not fit labels of shape {}; expected (N, C) and (N,)",
        logits.shape(), labels.shape());
  }
  if (logits.ndim() == 2)
    return cross_entropy_of_rows(widened(logits), labels, options)
        .astype(ranged_dtype(logits.dtype()));

  Shape classes_last;
  for (int axis = 0; axis < logits.ndim(); ++axis) {
    if (axis != class_axis) classes_last.push_back(axis);
  }
  classes_last.push_back(class_axis);
  const Tensor rows =
      logits.permute(classes_last).reshape({labels.size(), logits.shape(class_axis)});
  const Tensor loss = cross_entropy(rows, labels.flatten(), options);
  return options.reduction == Reduction::None ? loss.reshape(labels.shape()) : loss;
}

}  // namespace hearth::nn::functional
