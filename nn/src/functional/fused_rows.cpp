// The kernels that take a row at a time.

#include <hearth/core/elementwise.hpp>

#include "autograd/node.hpp"
#include "backend/layer_kernels.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/fused.hpp"
#include "functional/kernel_operands.hpp"
#include "sorting/lines.hpp"

namespace hearth::detail {
namespace {

Tensor aligned_rows(const Tensor& x) { return aligned(x, row_major_strides(x.shape())); }

Tensor empty_floats(const Shape& shape, const Tensor& beside) {
  return Tensor::empty(shape, {float32, beside.device()});
}

}  // namespace

Tensor fused_row_norm(const char* op, const Tensor& x, Index width, const Tensor& weight,
                      const Tensor& bias, double eps, bool centered, DType result) {
  GpuLayerKernels* kernels = backend_of(x).gpu_layers();
  if (kernels == nullptr || compute_dtype(x.dtype()) != float32 || x.size() == 0 ||
      !x.is_contiguous() || width % RowNorm::width_step != 0 || width > RowNorm::max_width) {
    return {};
  }
  const Tensor input = aligned_rows(x);
  const Tensor statistics = empty_floats({2, x.size() / width}, x);
  Tensor y = Tensor::empty(x.shape(), {result, x.device()});
  const auto norm_of = [=, y_dtype = y.dtype()](const Tensor& rows, const Tensor& floats) {
    return RowNorm{
        rows.dtype(), y_dtype,         statistics.shape(1),         width,
        centered,     rows.raw_data(), data_or_null<float>(floats), statistics.data<float>()};
  };
  kernels->row_norm(
      {norm_of(input, as_floats(weight)), data_or_null<float>(as_floats(bias)), eps, y.raw_data()});
  if (!needs_recording(x, weight, bias)) return y;

  const Tensor& parameter = weight.defined() ? weight : bias;
  const auto rule = [kernels, norm_of, width, saved_x = SavedTensor(input),
                     saved_weight =
                         weight.defined() ? std::optional(SavedTensor(weight)) : std::nullopt,
                     shape = parameter.defined() ? parameter.shape()
                                                 : Shape{width}](BackwardContext& context) {
    const Tensor rows = context.saved(saved_x);
    const Tensor floats = saved_weight ? as_floats(context.saved(*saved_weight)) : Tensor();
    const Tensor addend =
        aligned(context.take_partial_gradient(0), row_major_strides(rows.shape()));
    Tensor dx = empty_like(rows);
    const Tensor sums = empty_floats({2, width}, rows);
    kernels->row_norm_backward({norm_of(rows, floats), aligned_rows(context.gradient).raw_data(),
                                data_or_null(addend), dx.raw_data(), sums.data<float>()});
    context.set_gradient(0, std::move(dx));
    for (const int input : {1, 2}) context.set_gradient(input, sums[input - 1].reshape(shape));
  };
  record(op, y, {x, weight, bias}, rule);
  return y;
}

Tensor fused_row_losses(const Tensor& logits, const Tensor& labels, Index ignore_index) {
  constexpr Index least_classes = 1024;
  GpuLayerKernels* kernels = backend_of(logits).gpu_layers();
  if (kernels == nullptr || compute_dtype(logits.dtype()) != float32 || labels.size() == 0 ||
      logits.shape(1) < least_classes || logits.strides()[1] != 1 ||
      logits.strides()[0] < logits.shape(1)) {
    return {};
  }
  const Tensor statistics = empty_floats({2, labels.size()}, logits);
  const auto call_of = [=](const Tensor& scores, const Tensor& classes, const Tensor& losses) {
    return WideLossCall{scores.dtype(),      scores.shape(0),          scores.shape(1),
                        scores.strides()[0], scores.raw_data(),        classes.data<Index>(),
                        ignore_index,        statistics.data<float>(), losses.data<float>()};
  };
  Tensor losses = empty_floats(labels.shape(), logits);
  kernels->wide_loss(call_of(logits, labels, losses));
  if (!needs_recording(logits)) return losses;

  const auto rule = [kernels, call_of, saved = SavedTensor(logits),
                     classes = labels.clone()](BackwardContext& context) {
    const bool in_place = context.may_overwrite(saved);
    const Tensor scores = context.saved(saved);
    const Tensor dy = as_floats(context.gradient);
    // With the logits' gaps, which keep the rows aligned.
    Tensor dlogits = in_place ? scores
                              : Tensor::empty({scores.shape(0), scores.strides()[0]},
                                              {scores.dtype(), scores.device()})
                                    .narrow(1, 0, scores.shape(1));
    WideLossCall call = call_of(scores, classes, dy);
    call.dlogits = dlogits.raw_data();
    kernels->wide_loss_backward(call);
    context.set_gradient(0, std::move(dlogits));
  };
  record("cross_entropy", losses, {logits}, rule);
  return losses;
}

Tensor fused_embedding(const Tensor& indices, const Tensor& table, Index padding) {
  GpuLayerKernels* kernels = backend_of(table).gpu_layers();
  if (kernels == nullptr || !is_floating(table.dtype()) || table.size() == 0 || indices.size() == 0)
    return {};
  const Tensor list = indices.contiguous();
  const auto call_of = [](const Tensor& all, const Tensor& numbers, const Tensor& rows) {
    return EmbeddingCall{all.dtype(),    all.shape(0),
                         all.shape(1),   numbers.size(),
                         all.raw_data(), static_cast<const Index*>(numbers.raw_data()),
                         rows.raw_data()};
  };
  Shape shape = indices.shape();
  shape.push_back(table.shape(1));
  Tensor y = Tensor::empty(shape, {table.dtype(), table.device()});
  kernels->embedding(call_of(with_strides(table, row_major_strides(table.shape())), list, y));
  if (!needs_recording(table)) return y;

  const auto rule = [kernels, call_of, padding,
                     keys = list.flatten().astype(uint64)](BackwardContext& context) {
    const Tensor sorted = keys.clone();
    const Tensor places = order_keys(sorted);
    const Tensor dy = context.gradient.contiguous();
    Tensor gradient = context.allocate_gradient(0).zero_();
    EmbeddingCall call = call_of(gradient, sorted, dy);
    call.places = places.data<Index>();
    call.padding = padding;
    kernels->embedding_backward(call);
    context.set_gradient(0, std::move(gradient));
  };
  record("embedding", y, {table}, rule);
  return y;
}

}  // namespace hearth::detail
