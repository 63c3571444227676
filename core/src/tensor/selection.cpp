#include "tensor/selection.hpp"

#include <hearth/core/scans.hpp>
#include <hearth/core/selection.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/take.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace detail {

Compaction::Compaction(const Tensor& mask) : mask_(mask.contiguous()) {
  if (mask_.size() == 0) return;
  const Tensor counts = Tensor::empty({ceil_div(mask_.size(), mask_run)}, {int64, mask_.device()});
  backend_of(mask_).count({mask_.data<bool>(), mask_.size(), counts.data<Index>()});
  offsets_ = cumulative_sum(counts, 0, {.include_initial = true});
  count_ = offsets_[-1].item<Index>();
}

Tensor Compaction::pack(const void* source, DType dtype) const {
  Tensor packed = Tensor::empty({count_}, {dtype, mask_.device()});
  if (count_ == 0) return packed;
  backend_of(mask_).compact(
      {mask_.data<bool>(), mask_.size(), offsets_.data<Index>(), source, dtype, packed.raw_data()});
  return packed;
}

Tensor Compaction::positions() const { return pack(nullptr, int64); }

Tensor Compaction::select(const Tensor& x, int axis) const {
  if (x.size() != mask_.size() || x.size() == 0) return take_unchecked(x, positions(), axis);
  Shape shape = x.shape();
  shape[axis] = count_;
  const Tensor source = x.detach().contiguous();
  return pack(source.raw_data(), x.dtype()).reshape(shape);
}

void put_unchecked(const Tensor& target, const Tensor& indices, const Tensor& values, int axis,
                   Repeats repeats) {
  if (values.size() == 0) return;
  const Tensor list = indices.contiguous();
  const Tensor source = values.detach().contiguous();
  const Index entry = row_major_strides(target.shape())[axis];
  backend_of(target).put({target.raw_data(), list.data<Index>(), source.raw_data(),
                          source.size() / (entry * list.size()), target.shape(axis), list.size(),
                          entry * itemsize(target.dtype()), repeats == Repeats::none});
  mark_modified(target);
}

std::vector<Tensor> unravel(const Tensor& positions, const Shape& shape) {
  if (shape.size() == 1) return {positions};
  const Shape strides = row_major_strides(shape);
  std::vector<Tensor> indices;
  indices.reserve(shape.size());
  for (int axis = 0; axis < shape.size(); ++axis) {
    const auto index = [&](Expr at) { return floor_divide(at, strides[axis]) % shape[axis]; };
    indices.push_back(fuse(index, positions));
  }
  return indices;
}

void check_has_axes(const char* op, const Shape& shape) {
  if (shape.empty()) fail<ValueError>("{}: shape () has no indices; reshape it to (1,)", op);
}

}  // namespace detail

std::vector<Tensor> nonzero(const Tensor& x) {
  detail::check_has_axes("nonzero", x.shape());
  return detail::unravel(detail::Compaction(x.astype(bool_)).positions(), x.shape());
}

Tensor count_nonzero(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  detail::checked_axes("count_nonzero", axes, x.ndim());
  return sum(x.astype(bool_), axes, {.keepdims = options.keepdims});
}

}  // namespace hearth
