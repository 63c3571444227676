// Tensors put together from parts of others.

#include <hearth/core/tensor_functions.hpp>

#include "autograd/node.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/promotion.hpp"
#include "tensor/scatter_add.hpp"
#include "tensor/take.hpp"

namespace hearth {

using detail::checked_axis;
using detail::fail;

Tensor detail::take_unchecked(const Tensor& x, const Tensor& indices, int axis) {
  Shape shape = x.shape();
  shape[axis] = indices.size();
  Tensor result = Tensor::empty(shape, {x.dtype(), x.device()});
  if (result.size() == 0) return result;
  const Tensor source = with_strides(x, row_major_strides(x.shape()));
  const Tensor list = indices.contiguous();
  const Index entry = result.strides()[axis];
  backend_of(x).take({source.raw_data(), list.data<Index>(), result.raw_data(),
                      result.size() / (entry * shape[axis]), x.shape(axis), shape[axis],
                      entry * itemsize(x.dtype())});
  return result;
}

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  axis = checked_axis("take", axis, x.ndim());
  if (!is_integer(indices.dtype())) fail<TypeError>("take: indices cannot be {}", indices.dtype());
  if (indices.ndim() != 1) {
    fail<ValueError>("take: indices must have one axis, not shape {}", indices.shape());
  }
  const Index extent = x.shape(axis);
  const Tensor outside = (indices < -extent) | (indices >= extent);
  if (any(outside)) {
    fail<IndexError>("take: index {} is out of range for axis {} of length {}",
                     indices[argmax(outside).item<Index>()].item(), axis, extent);
  }
  const auto wrap = [extent](Expr i) { return where(i < 0, i + extent, i); };
  const Tensor positions = fuse(wrap, indices.astype(int64)).to(x.device());
  return detail::take_followed("take", x, positions, axis, detail::Repeats::possible);
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail<ValueError>("concat: there are no tensors to join");
  axis = checked_axis("concat", axis, parts[0].ndim());
  Shape shape = parts[0].shape();
  std::vector<Index> offsets{0};
  for (const Tensor& part : parts) {
    if (part.ndim() == shape.size()) shape[axis] = part.shape(axis);
    if (part.shape() != shape) {
      fail<ValueError>("concat: shapes {} and {} differ off axis {}", parts[0].shape(),
                       part.shape(), axis);
    }
    detail::check_same_device("concat", parts[0], part);
    offsets.push_back(offsets.back() + shape[axis]);
  }
  shape[axis] = offsets.back();
  const auto piece = [axis, offsets](const Tensor& whole, std::size_t k) {
    return whole.narrow(axis, offsets[k], offsets[k + 1] - offsets[k]);
  };
  Tensor result = Tensor::empty(shape, {detail::promoted("concat", parts), parts[0].device()});
  for (std::size_t k = 0; k < parts.size(); ++k) piece(result, k).copy_(parts[k].detach());
  if (detail::needs_recording(std::span(parts))) {
    detail::attach(
        result, std::make_shared<detail::Node>("concat", parts),
        [piece, count = static_cast<int>(parts.size())](detail::BackwardContext& context) {
          for (int k = 0; k < count; ++k) context.set_gradient(k, piece(context.gradient, k));
        });
  }
  return result;
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail<ValueError>("stack: there are no tensors to join");
  Shape shape = parts[0].shape();
  axis = checked_axis("stack", axis, shape.size() + 1);
  shape.insert_at(axis, 1);
  std::vector<Tensor> slabs;
  slabs.reserve(parts.size());
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape()) {
      fail<ValueError>("stack: shapes {} and {} differ", parts[0].shape(), part.shape());
    }
    slabs.push_back(part.reshape(shape));
  }
  return concat(slabs, axis);
}

}  // namespace hearth
