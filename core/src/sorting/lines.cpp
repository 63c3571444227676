#include "sorting/lines.hpp"

#include "tensor/take.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

void run_sort(const Tensor& keys, Index* order, Index positions = 0) {
  if (keys.size() == 0) return;
  const Index length = keys.shape(-1);
  backend_of(keys).sort(
      {keys.raw_data(), keys.dtype(), keys.size() / length, length, order, positions});
}

}  // namespace

Lines::Lines(int ndim, AxisMask axes) {
  for (int axis = 0; axis < ndim; ++axis) {
    if (!has_axis(axes, axis)) order_.push_back(axis);
  }
  others_ = order_.size();
  for (int axis = 0; axis < ndim; ++axis) {
    if (has_axis(axes, axis)) order_.push_back(axis);
  }
}

Shape Lines::matrix_shape(const Shape& shape) const {
  Shape matrix{1, 1};
  for (int i = 0; i < order_.size(); ++i)
    matrix[i < others_ ? 0 : 1] *= shape[static_cast<int>(order_[i])];
  return matrix;
}

Tensor Lines::restored(const Tensor& matrix, const Shape& shape) const {
  Shape arranged_shape = shape;
  Shape inverse = order_;
  for (int i = 0; i < order_.size(); ++i) {
    const auto axis = static_cast<int>(order_[i]);
    arranged_shape[i] = shape[axis];
    inverse[axis] = i;
  }
  return matrix.reshape(arranged_shape).permute(inverse).contiguous();
}

void sort_keys(const Tensor& keys) { run_sort(keys, nullptr); }

Tensor order_keys(const Tensor& keys) {
  Tensor order = Tensor::empty(keys.shape(), {int64, keys.device()});
  run_sort(keys, order.data<Index>());
  return order;
}

void sort_with_positions(const Tensor& keys, const Tensor& positions, Index limit) {
  run_sort(keys, positions.data<Index>(), limit);
}

Tensor search_keys(const Tensor& keys, const Tensor& queries, Side side) {
  Tensor places = Tensor::empty(queries.shape(), {int64, queries.device()});
  if (keys.size() == 0 || queries.size() == 0) return places.zero_();
  backend_of(keys).search({keys.raw_data(), queries.raw_data(), keys.dtype(), keys.size(),
                           queries.size(), side == Side::right, places.data<Index>()});
  return places;
}

Tensor take_in_lines(const Tensor& matrix, const Tensor& places) {
  const Index lines = matrix.shape(0);
  const auto flat_places = [&] {
    if (lines == 1) return places;
    const Tensor rows = Tensor::arange(lines, {int64, matrix.device()}).reshape({lines, 1});
    return fuse([&](Expr row, Expr place) { return row * matrix.shape(1) + place; }, rows, places);
  };
  return take_unchecked(matrix.reshape({matrix.size()}), flat_places(), 0).reshape(places.shape());
}

}  // namespace hearth::detail
